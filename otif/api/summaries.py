"""Plans and runs as tables for people."""

import pyarrow as pa

from otif.records.intervals import total_s
from otif.store.manifest import Manifest
from otif.store.plan import Plan


def curve_table(plan: Plan) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                "point": f"{point}{' *' * (point == plan.findings.chosen)}",
                "speed": f"{1 / trial.cost:.1f}x",
                "accuracy": f"{trial.accuracy:.3f}",
                "setting": trial.setting.summary(plan.detectors),
            }
            for point, trial in enumerate(plan.curve)
        ]
    )


def input_table(manifest: Manifest) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                "file": entry.path,
                "camera": entry.camera,
                "clock": entry.clock.isoformat(" ", "seconds") if entry.clock else "",
                "plan": "yes" if manifest.plan_of(entry) else "no",
                "size": str(entry.frame_size or ""),
                "frames": entry.frame_count,
                "looked_at": entry.frames_looked_at,
                "covered_s": round(total_s(entry.covered_s), 1),
                "missing_s": round(total_s(entry.missing_s), 1),
                "unusable_s": round(total_s(entry.unusable_s), 1),
                "undetected_s": round(total_s(entry.undetected_s), 1),
                "redone_s": round(sum(total_s(audit.redone_s) for audit in entry.audits), 1),
                "decoder": ", ".join(entry.decoders),
                "error": entry.error or "",
            }
            for entry in manifest.inputs
        ]
    )
