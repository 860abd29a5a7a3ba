"""A flow has one colour on every page and in the video."""

COLOURS = (
    "#2b8be0", "#f28522", "#19b37c", "#e8485f", "#a678e8", "#12b5cb",
    "#d9b310", "#e36fc0", "#7cb518", "#b5764a", "#6673e8", "#0f8a8a",
)  # fmt: skip
"""Each reads on paper and on a dimmed frame."""
NO_COLOUR = "#aab3bc"


def colour_of(flow: int) -> str:
    return NO_COLOUR if flow < 0 else COLOURS[flow % len(COLOURS)]
