import numpy as np
import pytest

from otif._core import boxes as kernels
from otif.records.boxes import ious


@pytest.mark.parametrize("sum_families", [False, True])
def test_each_query_gets_its_best_tracked_class(sum_families):
    rng = np.random.default_rng(0)
    centred, scores = rng.uniform(1, 99, (60, 4)), rng.dirichlet(np.ones(5), (3, 20))
    centred[7, 2] = np.nan
    columns, families = np.array([4, 0, 2]), np.array([0, 1, 1])
    image, boxes, found_scores, labels = kernels.select(
        centred, scores, np.column_stack([columns, families]), sum_families, 0.3
    )

    tracked = scores.reshape(60, 5)[:, columns]
    best = tracked.argmax(axis=1)
    score = (tracked * (families == families[best, None])).sum(1) if sum_families else tracked.max(1)
    kept = np.flatnonzero((score >= 0.3) & (np.arange(60) != 7))
    centre, half = centred[kept, :2], centred[kept, 2:] / 2
    assert (image.tolist(), labels.tolist()) == ((kept // 20).tolist(), best[kept].tolist())
    np.testing.assert_allclose(found_scores, score[kept], rtol=1e-5)
    np.testing.assert_allclose(boxes, np.hstack([centre - half, centre + half]), atol=1e-4)


@pytest.mark.parametrize("count", [0, 200])
def test_a_box_is_kept_unless_a_stronger_kept_one_of_its_frame_and_family_overlaps_it(count):
    rng = np.random.default_rng(0)
    corner = rng.uniform(0, 40, (count, 2))
    boxes, scores = np.hstack([corner, corner + 30]), rng.random(count)
    frame, family = rng.integers(3, size=(2, count))
    kept = kernels.suppress(frame, boxes, scores, family, 0.5)

    rivals = (frame[:, None] == frame[kept]) & (family[:, None] == family[kept])
    beaten = rivals & (scores[:, None] < scores[kept]) & (ious(boxes[:, None], boxes[kept]) > 0.5)
    assert sorted(kept) == np.flatnonzero(~beaten.any(axis=1)).tolist()
