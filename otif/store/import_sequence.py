"""What the files beside MOTChallenge text tell of it."""

import configparser
from pathlib import Path

from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.store.truth_rows import read_rows, read_text


def _beside(path: Path, *names: str) -> Path | None:
    """In the file's folder, or above it where that is the `gt` folder of a sequence."""
    folders = path.resolve().parents[: 1 + (path.resolve().parent.name.lower() in ("gt", "det"))]
    return next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)


def listed_classes(path: Path) -> list[str]:
    listing = _beside(path, "classes.txt", "labels.txt")
    return [" ".join(cells) for _, cells in read_rows(listing)] if listing else []


def sequence_info(path: Path) -> tuple[float | None, Size | None, int | None]:
    """The rate, the size and the number of frames."""
    file = _beside(path, "seqinfo.ini")
    if file is None:
        return None, None, None
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string("\n".join(map(str.strip, read_text(file).splitlines())), str(file))
        info = {key: value for name in parser.sections() for key, value in parser[name].items()}
        fps, width, height, length = (
            float(info[key].strip("\"'").replace(",", ".")) if info.get(key) else None
            for key in ("framerate", "imwidth", "imheight", "seqlength")
        )
        return fps, Size(int(width), int(height)) if width and height else None, int(length or 0)
    except (configparser.Error, ValueError, OverflowError) as error:
        raise OtifError(f"Cannot read {file} ({' '.join(str(error).split())}).") from error
