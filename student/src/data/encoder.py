"""What feature extraction needs to know of an image encoder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

# uint8 pixels [batch, size, size, 3] -> {output's name: features [batch, ...]}
Encode = Callable[[np.ndarray], Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class Encoder:
    """A frozen network, described without loading it."""

    name: str  # stored with the features: other weights need another name
    image_size: int
    shapes: Mapping[str, tuple[int, ...]]  # of each output for one image; the first is the default
    load: Callable[[], Encode]  # called only when there is work to do, as it may download weights
    batch_size: int = 8
