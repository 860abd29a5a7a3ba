"""Other libraries' errors, cut down to fit in one of our sentences."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
