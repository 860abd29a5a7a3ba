"""A figure with the target that it is held to. It is a plain dict, so that it is the same once read from JSON."""

import operator

_BOUNDS = {"at most": operator.le, "at least": operator.ge, "exactly": operator.eq}


def at_most(value, limit) -> dict:
    return {"value": value, "bound": "at most", "limit": limit}


def at_least(value, limit) -> dict:
    return {"value": value, "bound": "at least", "limit": limit}


def exactly(value, expected) -> dict:
    return {"value": value, "bound": "exactly", "limit": expected}


def has_target(figure) -> bool:
    return isinstance(figure, dict) and "bound" in figure


def value_of(figure):
    return figure["value"] if has_target(figure) else figure


def is_missed(figure) -> bool:
    return has_target(figure) and not _BOUNDS[figure["bound"]](figure["value"], figure["limit"])
