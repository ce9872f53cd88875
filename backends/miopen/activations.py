"""How a pointwise mode becomes a MIOpen activation, as hipDNN's MIOpen provider maps it."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Activation(NamedTuple):
    mode: str  # the neutral name, as in a case's `check: {descriptor.mode: ...}`
    alpha: float = 0.0
    beta: float = 0.0
    gamma: float = 0.0


def activation_for(attrs: Mapping[str, Any]) -> Activation | None:
    """The activation for a pointwise node's attributes, or None where the provider gives an error.

    A gradient maps as its function does. Some parameters are dropped: see `dropped_parameter`.
    """
    match (attrs.get("mode") or "").removesuffix("_fwd").removesuffix("_bwd"):
        case "relu":
            return _relu(attrs.get("relu_lower_clip"), attrs.get("relu_upper_clip"), attrs.get("relu_lower_clip_slope"))
        case "sigmoid" | "abs" | "identity" as mode:
            return Activation(mode)
        case "tanh":
            return Activation("tanh", 1.0, 1.0)
        case "elu":
            return Activation("elu", 1.0 if attrs.get("elu_alpha") is None else attrs["elu_alpha"])
        case "softplus" if attrs.get("softplus_beta") in (None, 1):
            return Activation("softplus")
    return None


def dropped_parameter(attrs: Mapping[str, Any]) -> str | None:
    """The attribute that `activation_for` loses, so that the activation is another function than the node's."""
    activation = activation_for(attrs)
    mode = activation and activation.mode
    if mode in ("clamp", "clipped_relu") and attrs.get("relu_lower_clip_slope"):
        return "relu_lower_clip_slope"
    if mode == "leaky_relu" and attrs.get("relu_lower_clip"):
        return "relu_lower_clip"
    return None


def _relu(lower: float | None, upper: float | None, slope: float | None) -> Activation | None:
    if upper is not None:
        return Activation("clipped_relu", upper) if lower is None else Activation("clamp", lower, upper)
    if slope is not None:
        return Activation("leaky_relu", slope)
    return None if lower else Activation("relu")
