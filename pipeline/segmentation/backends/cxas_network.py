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
        logits: torch.Tensor = self.unet({"data": inputs})["logits"]
        return logits[:, self.channels]
