import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pipeline.segmentation.marks import Mark
from pipeline.segmentation.protocol import Region
from pipeline.segmentation.sketches import sketch_structures


@given(arrays(float, (2, 4, 2), elements=st.floats(-20, 60), fill=st.nothing()))
def test_a_sketch_lies_within_its_box_even_where_it_runs_off_the_grid(walls):
    blank = dict.fromkeys(("right_lung", "left_lung", "heart"), Region(np.zeros((40, 30), bool)))
    marks = {"trachea_right_wall": Mark.exact(walls[0]), "trachea_left_wall": Mark.exact(walls[1])}
    trachea = sketch_structures(marks, blank)["trachea"]
    assert trachea.mask[trachea.within.slices].sum() == trachea.mask.sum()
