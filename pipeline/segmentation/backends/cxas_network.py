"""torchxrayvision's CXAS architecture, without its loader, which unpickles and skips bad keys."""

import re

import torch
from torchxrayvision.baseline_models.chestx_anatomy import WEIGHTS_URL, UNetResNet50

__all__ = ["WEIGHTS_URL", "CxasNetwork"]


class CxasNetwork(torch.nn.Module):
    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.unet = UNetResNet50(weights=False)
        self.channels = channels

    def load_published(self, state: dict[str, torch.Tensor]) -> None:
        """Strictly. Published files differ in their wrappers' prefixes, and in nothing else."""
        self.unet.load_state_dict(
            {
                re.sub(r"^(backbone\.)+", "backbone.backbone.", name.removeprefix("module.")): value
                for name, value in state.items()
            }
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """At a quarter of the input's size, and only our channels.

        The original enlarges its features and then mixes them pixel by pixel. Both steps are
        linear, so mixing first gives the same scores for a fraction of the work.
        """
        head, maps = self.unet.head, self.unet.backbone(inputs)
        features = maps["feats_last_map"]
        for level, up in zip((4, 3, 2, 1), (head.up1, head.up2, head.up3, head.up4), strict=True):
            features = up(features, maps[f"feats_{level}_map"])
        logits: torch.Tensor = head.out(features)
        return logits[:, self.channels]
