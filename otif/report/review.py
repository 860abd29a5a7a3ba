"""The page on which an analyst counts by hand. Nothing that it is sent tells of the tracks."""

import tempfile
import threading
from pathlib import Path

from flask import Flask, abort, render_template, request, send_file
from pydantic import ValidationError
from werkzeug import Response

from otif.records.errors import UsageError
from otif.records.intervals import Interval
from otif.records.record import cause_of
from otif.report.film import shots_with_lines, write_film
from otif.report.footage import fitted
from otif.report.hand_counts import HandCount, Review, save_review
from otif.report.server import new_app
from otif.report.study import Study

_LEAD_IN_S, _LEAD_OUT_S = 3, 20
"""The video goes on, so that one can see where the last to enter leave."""
_LONGEST_PX = 1280


def review_app(study: Study, review: Review) -> Flask:
    app, size = new_app(), fitted(study.camera.frame_size, _LONGEST_PX)
    intervals = list(review.intervals)
    clips, filming, saving = tempfile.TemporaryDirectory(prefix="otif-"), threading.Lock(), threading.Lock()

    def shown_s(interval: HandCount) -> Interval:
        from_s, until_s = interval.time_s
        first_s, last_s = next(
            (c for c in study.timeline.covered_s if c[0] <= from_s < c[1]), interval.time_s
        )
        return max(first_s, from_s - _LEAD_IN_S), min(last_s, until_s + _LEAD_OUT_S)

    @app.url_value_preprocessor
    def check_number(_: str | None, values: dict | None) -> None:
        if values and values.get("number", 0) >= len(intervals):
            abort(404)

    @app.get("/")
    def page() -> str:
        described = [
            {
                **interval.model_dump(mode="json", include={"counts", "done"}),
                "label": f"{study.when(interval.time_s[0], date=True)} to {study.when(interval.time_s[1])}",
                "lead_s": interval.time_s[0] - shown_s(interval)[0],
                "length_s": interval.time_s[1] - interval.time_s[0],
            }
            for interval in intervals
        ]
        given = {"intervals": described, "flows": review.flows, "classes": study.camera.classes}
        return render_template("review.html", study=study, subject=study.timeline.camera, given=given)

    @app.get("/clips/<int:number>.mp4")
    def clip(number: int) -> Response:
        path = Path(clips.name, f"{number}.mp4")
        with filming:
            if not path.exists():
                write_film(
                    shots_with_lines(study, *shown_s(intervals[number]), size),
                    path,
                    size,
                    study.fps,
                    "ultrafast",
                )
        return send_file(path, "video/mp4")

    @app.post("/intervals/<int:number>")
    def save(number: int) -> dict:
        with saving:
            try:
                intervals[number] = intervals[number].but(
                    counts=request.json.get("counts"), done=request.json.get("done")
                )
            except ValidationError as error:
                raise UsageError(f"These are no counts ({cause_of(error)}).") from None
            save_review(study, review.but(intervals=intervals))
        return {}

    return app
