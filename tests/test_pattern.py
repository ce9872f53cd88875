"""The words and the picture that say where an output's wrong elements lie."""

import numpy as np
import pytest

from opmatrix.harness.casefile.resolve import resolve
from opmatrix.harness.judging.pattern import WrongElements, axis_names

SHAPE, NAMES = (3, 20, 200, 16), ["sample", "channel", "row", "column"]
at = np.s_


def gather(mask, names=NAMES):
    wrong = WrongElements(mask.shape, names)
    wrong.add(np.flatnonzero(mask))
    return wrong


def spoil(*places):
    mask = np.zeros(SHAPE, bool)
    for place in places:
        mask[place] = True
    return mask


@pytest.mark.parametrize(
    ("places", "words"),
    [
        ([at[:]], "every element"),
        ([at[:, -1]], "only the last channel"),
        ([at[0]], "only the first sample"),
        ([at[:, 7]], "only channel 7"),
        ([at[:, :, 128:]], "every row from 128 on"),
        ([at[:, :, 32:64]], "only rows 32 to 63"),
        ([at[:, -1, 128:]], "only the last channel; every row from 128 on"),
        ([at[..., 1::4]], "only one column in 4, from 1"),
        ([at[:, [2, 3, 11]]], "only channels 2, 3 and 11"),
        ([at[..., [0, -1]]], "only the first and last columns"),
        ([at[..., [0, -1]], at[:, :, [0, -1]]], "only the first and last rows and columns"),
        ([at[-1, -1, -1], at[-1, -1, -2, -3:]], "only the last 19 elements"),
        ([at[-1, -1, -1, -1]], "only the last element"),
        ([at[1, 19, 5, 0]], ""),
    ],
)
def test_patterns_in_words(places, words):
    assert gather(spoil(*places)).pattern() == words


def test_elements_that_go_wrong_at_random_seldom_get_a_pattern():
    rng = np.random.default_rng(0)
    named = 0
    for count in [1, 2, 3, 5, 10, 30, 100, 1000] * 50:
        wrong = WrongElements(SHAPE, NAMES)
        wrong.add(rng.choice(np.prod(SHAPE), count, replace=False))
        named += bool(wrong.pattern())
    assert named <= 4


def test_the_picture_has_a_histogram_for_each_long_axis():
    mask = np.zeros((1, 4, 70), bool)
    mask[0, 1, 64:] = mask[0, 3, 68] = True
    assert gather(mask, NAMES[:3]).picture() == f"channel:4:1:0902;row:70:4:{'0' * 16}69"


def test_slices_give_what_the_whole_gives():
    mask = spoil(at[1:, :, 128:]) & (np.random.default_rng(0).random(SHAPE) < 0.5)
    sliced = WrongElements(SHAPE, NAMES)
    for first in range(SHAPE[0]):
        sliced.add(np.flatnonzero(mask[first : first + 1]), (1, *mask.shape[1:]), np.array([[first, 0, 0, 0]]))
    assert sliced.pattern() == "every sample from 1 on; every row from 128 on"
    assert sliced.picture() == gather(mask).picture()


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"op": "conv_fprop", "x": [1, 2, 5, 5], "w": [2, 2, 3, 3]}, NAMES),
        ({"op": "conv_wgrad", "x": [1, 2, 5], "w": [2, 2, 3]}, ["output channel", "input channel", "filter column"]),
        ({"op": "matmul", "a": [2, 3, 4], "b": [2, 4, 5]}, ["batch", "row", "column"]),
        ({"op": "softmax", "x": [2, 3, 4], "axis": 1}, ["axis-0 index", "axis-1 index", "axis-2 index"]),
    ],
)
def test_axes_are_named_after_the_op(settings, names):
    graph = resolve(settings)
    assert axis_names(graph, graph.outputs[0]) == names
