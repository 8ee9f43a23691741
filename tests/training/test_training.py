import numpy as np
import pytest
import torch
from torch.nn import functional

from pipeline.training import loop
from pipeline.training.augment import reframe
from pipeline.training.masks import UNKNOWN, mask_loss
from pipeline.validation.check import Check, auc, dice, mean
from pipeline.validation.splits import image_ids, patients


def test_the_written_out_gradient_is_autograds():
    torch.manual_seed(0)
    logits = torch.randn(2, 3, 8, 8, requires_grad=True)
    targets = (torch.rand(2, 3, 8, 8) > 0.5).float()
    known = torch.ones(2, 3, 1, 1)
    targets[0, 1], known[0, 1] = UNKNOWN, 0
    truth, guess = targets * known, logits.sigmoid() * known
    overlap = (2 * (truth * guess).sum((0, 2, 3)) + 1) / ((truth**2 + guess**2).sum((0, 2, 3)) + 1)
    plain = (
        3 * functional.binary_cross_entropy_with_logits(logits, truth, weight=known)
        - overlap.mean()
    )
    gradients = [
        torch.autograd.grad(loss, logits)[0] for loss in (plain, mask_loss(logits, targets))
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("seed", range(5))
def test_an_image_and_its_labels_move_together(seed):
    pixels = np.zeros((128, 128), np.uint8)
    pixels[40:80, 30:60] = 255
    image, labels = reframe(
        np.random.default_rng(seed), [pixels, pixels[::2, ::2].copy()], 128, 64, 0.2
    )
    assert dice(image[::2, ::2] > 0.5, labels > 0.5) > 0.9


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 2)

    def train(name, losses_until_failure):
        torch.manual_seed(0)
        network, allowed = torch.nn.Conv2d(1, 1, 1), iter(range(losses_until_failure))

        def loss(outputs, targets):
            next(allowed)
            return functional.mse_loss(outputs, targets)

        loop.fit(
            network,
            lambda random: tuple(random.random((2, 1, 4, 4), np.float32)),
            loss,
            tmp_path / name,
            6,
            0.1,
            seed=0,
        )
        return network.weight

    with pytest.raises(StopIteration):
        train("broken.pt", 3)
    torch.testing.assert_close(train("broken.pt", 4), train("whole.pt", 6))


def test_no_patient_is_in_two_splits(shared_data):
    for collections in (["nih"], ["lungs", "airways"]):
        seen, unseen = (
            {
                patients(shared_data, name)[film]
                for name in collections
                for film in image_ids(shared_data, name, split)
            }
            for split in ("train", "test")
        )
        assert seen and unseen and not seen & unseen


def test_validation_figures():
    assert auc([3, 2], [2, 1, 0]) == (pytest.approx(5.5 / 6), 5)
    assert Check("a", "b", 0.5, 9, at_most=0.5).met
    assert Check("a", "b", *mean([]), at_least=0).met is False
