"""The pretrained networks, by name."""

from typing import Literal

from sonoselect_plugins.networks.backbone import Backbone
from sonoselect_plugins.networks.efficientnet import EFFICIENTNET
from sonoselect_plugins.networks.vgg import VGG16

Network = Literal["efficientnetv2m", "vgg16"]
BACKBONES: dict[Network, Backbone] = {"efficientnetv2m": EFFICIENTNET, "vgg16": VGG16}
