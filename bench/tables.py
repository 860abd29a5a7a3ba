"""Each table in the docs: the benchmark whose rows it shows, and a template for each of its columns."""

from dataclasses import dataclass

from tests.footage import TRACK_SETS


@dataclass(frozen=True)
class Table:
    benchmark: str
    columns: dict[str, str]


_VIDEO = {"Video": "{video_s:duration}"}
_TIMES = {"otif": "{otif_s:.1f} s", "ffmpeg": "{ffmpeg_s:.1f} s", "Ratio": "{of_ffmpeg:.2f}"}
_F1 = {"Crossing F1": "{f1:.3f} of {true}"}
_COSTS = {"Audit's share": "{audit_share:.0%}", "Redone": "{redone_s:.0f} s", "Peak GB": "{peak_gb:.2f}"}
_EXTRACTION = {"Input": "{label}", **_VIDEO, **_TIMES, **_F1, **_COSTS}
_ABLATION = {
    "Wall s": "{wall_s:.2f}",
    "CPU s": "{cpu_s:.2f}",
    **_F1,
    "HOTA": "{hota:.1f}",
    "Setting": "{setting}",
}
_SIZES = {"Points": "{small_points:millions}; {large_points:millions}"}
_PROCESSES = {
    "Process s": "{small_process_s:.2f}; {large_process_s:.2f}",
    "Peak GB": "{small_gb:.2f}; {large_gb:.2f}",
    "Answer": "{small_answer:,}; {large_answer:,}",
}
_PROCESS = {"Process s": "{process_s:.2f}", "Peak GB": "{gb:.2f}"}
_GAPS = {"Boxes": "{boxes}", "Gap s": "{gap_s}"}


def _refined(key: str) -> str:
    return f"{{{key}[percent][0]:.0f}} → {{{key}[percent][1]:.0f}} of {{{key}[events]}}"


TABLES = {
    "hours": Table("headline", {**_EXTRACTION, "Tuning s": "{tuning_s:.0f}"}),
    "detectors": Table(
        "detectors",
        {
            "Detector": "{label}",
            "Crossing F1": "{f1:.3f}",
            "Extra, missed": "{extra}, {missed}",
            "HOTA": "{hota:.1f}",
            "CPU s": "{cpu_s:.0f}",
            "Of the peer's": "{of_peer:.2f}",
            "Of 0.1.0's": "{of_baseline:.2f}",
        },
    ),
    "idle-hours": Table("idle", _EXTRACTION),
    "cameras": Table(
        "cameras",
        {
            "Clip": "{label}",
            "Longer tuning, s": "{tuning_s:.0f}",
            "Its peak GB": "{tuning_gb:.1f}",
            "Chosen": "{chosen}",
            "Redone": "{redone_s:.0f} s",
            "Found": "{matched} of {true}",
            "Extra": "{extra}",
            "Crossing F1": "{f1:.3f}",
        },
    ),
    "pedestrians": Table(
        "cameras",
        {
            "HOTA": "{label}",
            "Plans": "{planned:.1f}",
            "Every frame, our tracker": "{ours:.1f}",
            "Every frame, C-BIoU": "{peer:.1f}",
        },
    ),
    "changed-camera": Table(
        "changed_camera",
        {
            "Picture": "{label}",
            "Redone": "{redone_s:.0f} of {video_s:.0f} s",
            "Crossings that agree": "{matched}",
            "More and fewer": "{differing}",
            "Worst class's F1": "{worst_f1:.2f}",
        },
    ),
    "sweep": Table("sweep", {"Input": "{label}", **_VIDEO, **_TIMES, **_F1, "HOTA": "{hota:.1f}", **_COSTS}),
    "day-tuning": Table(
        "day",
        {
            "Tuned on": "{label}",
            "Tuning s": "{tuning_s:.0f}",
            "Peak GB": "{tuning_gb:.2f}",
            "Chosen": "{setting}",
        },
    ),
    "day": Table("day", _EXTRACTION),
    "start-up": Table("overheads", {"Process": "{label}", "Seconds": "{wall_s:.2f}"}),
    "python": Table(
        "overheads",
        {
            "Clip": "{label}",
            **_VIDEO,
            "CPU s": "{cpu_s:.1f}",
            "With the GIL held": "{held_s:.1f} s",
            "Python's share": "{share:.1%}",
        },
    ),
    "processor": Table(
        "overheads",
        {
            "Processor": "{label}",
            "Precision": "{precision}",
            **_VIDEO,
            "Wall s": "{otif_s:.1f}",
            "CPU s": "{cpu_s:.1f}",
            "Counted": "{counted}",
            "Counts that differ": "{differing}",
            **_F1,
        },
    ),
    "methods": Table("ablation", {"Method": "{label}", **_ABLATION}),
    "presets": Table("ablation", {"Preset": "{label}", "Times the plan's": "{of_plan:.1f}", **_ABLATION}),
    "no-plan": Table(
        "end_to_end",
        {
            "Clip": "{label}",
            **_VIDEO,
            "otif": "{otif_s:.1f} ({otif_f1:.3f})",
            "Every frame": "{every_frame_s:.1f} ({every_frame_f1:.3f})",
            "Hand-tuned": "{hand_tuned_s:.1f} ({hand_tuned_f1:.3f})",
            "ffmpeg": "{ffmpeg_s:.1f}",
            "otif over every frame": "{of_every_frame:.2f}",
        },
    ),
    "int8": Table(
        "int8",
        {
            "Clip": "{label}",
            "Wall s": "{wall_s:.1f}",
            "CPU s": "{cpu_s:.1f}",
            **_F1,
            "HOTA": "{hota:.1f}",
            "AP50": "{ap:.1f}",
        },
    ),
    "queries": Table(
        "queries",
        {
            "Query": "{label}",
            **_SIZES,
            "Python s": "{small_python_s:.2f}; {large_python_s:.2f}",
            **_PROCESSES,
        },
    ),
    "exports": Table("queries", {"`otif export`": "{label}", **_SIZES, **_PROCESSES}),
    "imports": Table(
        "queries", {"Command": "{label}", "Boxes": "{boxes:,}", **_PROCESS, "Answer": "{answer:,}"}
    ),
    "pages": Table(
        "pages", {"Command": "{label}", "Tracks": "{tracks:,}", **_PROCESS, "Page MB": "{page_mb:.2f}"}
    ),
    "renders": Table("pages", {"`otif render`": "{label}", **_TIMES, "Peak GB": "{gb:.2f}"}),
    "windows": Table(
        "windows",
        {
            "Looking at": "{label}",
            "Pictures": "{pictures}",
            "In the detector": "{detector_s:.1f} s",
            "Of whole frames'": "{share:.2f}",
            "In all": "{wall_s:.1f} s",
            **_F1,
        },
    ),
    "packing": Table(
        "packing",
        {
            "Clip and method": "{label}",
            "Throughput": "{throughput:.2f}",
            "By CPU time": "{by_cpu:.2f}",
            "Packing and association": "{own_share:.1%}",
            "HOTA": "{whole_hota:.1f} → {hota:.1f}",
            "AP50": "{whole_ap:.1f} → {ap:.1f}",
            "Crossing F1": "{whole_f1:.3f} → {f1:.3f}",
        },
    ),
    "kernels": Table(
        "cover", {"Kernel": "{label}", "Time": "{time:.1f} {unit}", "Cost over the rival's": "{cost:.3f}"}
    ),
    "against_cbiou": Table(
        "tracker",
        _GAPS | {name: f"{{idf1[{name}]}} ({{cbiou_idf1[{name}]}})" for name in ("pooled", *TRACK_SETS)},
    ),
    "against_bytetrack": Table(
        "tracker",
        {
            "Gap s": "{gap_s}",
            "µs a frame": "{us_per_frame:.0f}",
            "Times as fast as ByteTrack": "{times_bytetrack:.0f}",
            "IDF1": "{idf1}",
            "ByteTrack's": "{bytetrack_idf1}",
        },
    ),
    "track_sets": Table(
        "recurrent",
        {
            **_GAPS,
            "Recurrent": "{idf1[pooled]}",
            "Pre-trained only": "{pretrained_idf1[pooled]}",
            "Motion": "{motion_idf1[pooled]}",
            "C-BIoU": "{cbiou_idf1[pooled]}",
            **{name: f"{{idf1[{name}]}} ({{motion_idf1[{name}]}})" for name in TRACK_SETS},
            "µs a frame": "{us_per_frame}",
        },
    ),
    "fast_traffic_at_every_eighth_frame": Table(
        "recurrent",
        {
            "Recurrent": "{crossing_f1}",
            "Motion": "{motion_f1}",
            "C-BIoU": "{cbiou_f1}",
            "Training, CPU s": "{median_s:.1f}",
        },
    ),
    "counts_at_two_seconds": Table(
        "refinement",
        {
            "Set": "{name}",
            "Tracker": "{tracker}",
            "Movements": _refined("movements"),
            "Movements begun in either half": _refined("movements_begun_in_either_half"),
            "Entries and exits": _refined("entries_and_exits"),
        },
    ),
    "time_on_a_simulated_junction": Table(
        "refinement",
        {
            "Gap s": "{gap_s}",
            "CPU ms a minute": "{ms_per_minute}",
            "Movements": "{movements[0]} → {movements[1]}",
        },
    ),
}
