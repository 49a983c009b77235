import numpy as np

from keras_textclf.evaluation.calibration import fit_offsets


def test_a_label_is_lifted_until_it_wins_its_rows_and_never_lowered():
    logits = np.array([[5.0, 4.0, 0.0], [5.0, 2.0, 0.0], [5.0, 0.0, 0.0], [0.0, 0.0, 9.0]])
    offsets = fit_offsets(logits, np.array([0, 1.2, 1]))
    assert offsets.tolist() == [0, 2, 0]
    assert (logits + offsets).argmax(axis=1).tolist() == [1, 0, 0, 2]
