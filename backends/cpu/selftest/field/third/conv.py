"""Reports on convolution and pooling."""

from opmatrix.backends.cpu.selftest.field.effects import Garbled
from opmatrix.backends.cpu.selftest.field.reporting import THIRD
from opmatrix.backends.cpu.selftest.field.triggers import is_channels_last, is_row_major, like, taps
from opmatrix.harness.model.graph import Graph, Node, Shape, Tensor


def _image(node: Node) -> Tensor:
    return node["x" if "x" in node else "dx"]


def _sizes(node: Node) -> Shape:
    """N, C, the image's sizes, and K."""
    return (*_image(node).shape, node["y" if "y" in node else "dy"].shape[1])


def _has(node: Node, filter_sizes: Shape, stride: int = 1, padding: Shape = (0, 0), dilation: int = 1) -> bool:
    """One group, these taps, and these options on every axis. `padding` is that before and after."""
    wanted = {"stride": stride, "dilation": dilation, "pre_padding": padding[0], "post_padding": padding[1]}
    has_options = all(set(node.attrs[name]) == {value} for name, value in wanted.items())
    return has_options and taps(node) == filter_sizes and node.attrs["groups"] == 1


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/102968",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: _has(node, (16, 16), 10) and like(_sizes(node)[1:], 1, 128, 66, 768) and is_row_major(node["x"]),
)
class OverlappingPatches(Garbled):
    """768 filters of 16 x 16 with a stride of 10 are wrong on one channel like 128 x 66."""


@THIRD.stated(
    "https://github.com/microsoft/onnxruntime/issues/26215",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: _has(node, (2, 2), padding=(0, 1)) and is_row_major(node["x"]),
)
class EvenFilterKeepingTheSize(Garbled):
    """A 2 x 2 filter with a stride of 1 is wrong when only the ends are padded."""


@THIRD.stated(
    "https://github.com/ARM-software/armnn/issues/169",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: (
        any(_has(node, (3, 3), stride, (padding, padding)) for stride, padding in ((2, 1), (1, 1), (2, 0)))
        and node["x"].shape[1] == 3
        and like(_sizes(node)[2:], 231, 231, 45)
        and is_row_major(node["x"])
    ),
)
class ThreeChannels(Garbled):
    """45 filters of 3 x 3 are wrong on an image like 231 x 231 with 3 channels, and right with 4."""


def _is_scaled_by_channel(graph: Graph) -> bool:
    channels = {node["y"].shape[1] for node in graph.nodes if node.op == "conv_fprop"} - {1}
    products = (node for node in graph.nodes if node.attrs.get("mode") == "mul")
    return any(factor.size in channels for node in products for factor in node.inputs.values())


@THIRD.stated(
    "https://github.com/google/XNNPACK/issues/1922",
    "conv_fprop",
    dtypes=("int8",),
    when=lambda node: len(taps(node)) == 2 and node["x"].strides[1] == 1,
    in_graph=_is_scaled_by_channel,
)
class ScaleForEachChannel(Garbled):
    """An int8 convolution with channels last is wrong when it is fused with a scale for each output channel."""


@THIRD.stated(
    "https://github.com/ROCm/MIOpen/issues/917",
    "conv_dgrad",
    dtypes=("fp16",),
    when=lambda node: (
        _has(node, (1, 1), padding=(1, 1)) and like(_sizes(node), 8, 16, 14, 14, 32) and is_row_major(node["dx"])
    ),
)
class PaddedPointFilter(Garbled):
    """With 32 filters of 1 x 1, a padding of 1 and an input like [8, 16, 14, 14], dx is wrong."""


@THIRD.stated(
    "https://github.com/ROCm/MIOpen/issues/2038",
    "conv_fprop",
    dtypes=("bf16",),
    when=lambda node: _has(node, (1, 1)) and like(_sizes(node), 256, 32, 27, 27, 128) and is_row_major(node["x"]),
)
class LargeBatchOfOddImages(Garbled):
    """128 filters of 1 x 1 are wrong on an input like [256, 32, 27, 27]."""


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/163347",
    "conv_fprop",
    dtypes=("bf16",),
    when=lambda node: _has(node, (2, 2)) and like(_sizes(node)[1:], 1, 2, 2, 1) and is_row_major(node["x"]),
)
class OneSmallFilter(Garbled):
    """One filter of 2 x 2 is wrong on one channel like 2 x 2."""


@THIRD.stated(
    "https://github.com/Theano/Theano/issues/5985",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: node["x"].shape[0] > 2**16 and len(taps(node)) == 2 and is_row_major(node["x"]),
)
class BatchPast16Bits(Garbled):
    """One algorithm is wrong for a batch of more than 65,536 images."""


@THIRD.stated(
    "https://github.com/NervanaSystems/neon/issues/361",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: len(taps(node)) == 3 and node["x"].shape[0] > 32 and node["x"].shape[0] % 32 != 0,
)
class PartialTileOfVolumes(Garbled):
    """A 3-D convolution is wrong for a batch above 32 that is no multiple of 32."""


@THIRD.stated(
    "https://github.com/danijar/dreamerv3/issues/19",
    "conv_wgrad",
    dtypes=("fp16",),
    when=lambda node: (
        _has(node, (4, 4), 2, (1, 1)) and like(_sizes(node), 1280, 3, 64, 64, 48) and is_channels_last(node["x"])
    ),
)
class GradientOverManyImages(Garbled):
    """With 48 filters of 4 x 4, a stride of 2 and an input like [1280, 3, 64, 64], one algorithm's dw is wrong."""


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/148973",
    "conv_dgrad",
    dtypes=("bf16",),
    when=lambda node: (
        _has(node, (3,), 2, (1, 1), dilation=2)
        and like(node["dy"].shape[2:], 224)
        and all(channels == 1 or channels % 2 == 0 for channels in node["w"].shape[:2])
    ),
)
class StridedAndDilatedLine(Garbled):
    """A transposed 1-D convolution of a length like 224 is wrong with 3 taps, and a stride and a dilation of 2."""


@THIRD.stated(
    "https://github.com/pytorch/pytorch/pull/188426",
    "conv_fprop",
    dtypes=("bf16",),
    when=lambda node: len(taps(node)) == 3 and node["y"].shape[-1] == 1 < node.attrs["stride"][-1],
)
class OneStridedColumn(Garbled):
    """A 3-D convolution is wrong when its last axis has a stride and leaves one output."""


@THIRD.stated(
    "https://github.com/huggingface/candle/pull/3279",
    "conv_dgrad",
    dtypes=("bf16",),
    when=lambda node: len(taps(node)) == 2,
)
class KernelOfAnotherRank(Garbled):
    """A transposed 2-D convolution in bf16 runs the 1-D kernel."""


def _averages(node: Node, axes: int) -> bool:
    return node.attrs["mode"] != "max" and len(node.attrs["window"]) == axes


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/188344",
    "pooling_backward",
    when=lambda node: _averages(node, 2) and is_channels_last(node["x"]) and any(node.attrs["pre_padding"]),
)
class PaddedMeanWithChannelsLast(Garbled):
    """The gradient of 2-D average pooling is wrong with channels last and any padding."""


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/60524",
    "pooling_backward",
    dtypes=("fp32",),
    when=lambda node: (
        _averages(node, 3)
        and node.attrs["window"] == node.attrs["stride"] == (1, 1, 2)
        and not any(node.attrs["pre_padding"] + node.attrs["post_padding"])
        and like(node["x"].shape[2:], 2, 2, 4)
    ),
)
class PairsOfAVolume(Garbled):
    """The gradient is wrong when a volume like 2 x 2 x 4 is averaged in pairs along its last axis."""
