import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from torch import nn
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

import lagtri


class HeadFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.out = nn.Linear(12, 5)
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(3072, 12), nn.BatchNorm1d(12), nn.Dropout())

    def forward(self, x):
        return self.out(input=nn.functional.dropout(self.body(x), training=self.training))


def plain():
    body = nn.Conv2d(3, 12, 8, 8), nn.BatchNorm2d(12), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*body, nn.Dropout(), nn.Linear(12, 5))


def convolutional():
    return nn.Sequential(nn.Conv2d(3, 12, 8, 8), nn.Conv2d(12, 5, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def from_transformers(kind, task, **sizes):
    library = pytest.importorskip("transformers")
    return getattr(library, f"{kind}For{task}")(getattr(library, f"{kind}Config")(num_labels=5, **sizes))


SMALL = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
MODELS = {
    "plain": plain,
    "head first": HeadFirst,
    "convolutional": convolutional,
    "ResNet": lambda: from_transformers("ResNet", "ImageClassification", hidden_sizes=[12], depths=[1]),
    "ViT": lambda: from_transformers("ViT", "ImageClassification", image_size=32, **SMALL),
    "Roberta": lambda: from_transformers("Roberta", "SequenceClassification", vocab_size=30, **SMALL),
    **{
        f"torchvision {name}": lambda name=name: pytest.importorskip("torchvision").models.get_model(
            name, num_classes=5
        )
        for name in ("resnet18", "mobilenet_v3_small", "squeezenet1_1")
    },
    **{
        f"timm {name}": lambda name=name: pytest.importorskip("timm").create_model(name, num_classes=5)
        for name in ("resnet18", "convnext_atto", "mobilenetv3_small_050")
    },
}


def scores(model, x):
    out = model(**x) if isinstance(x, dict) else model(x)
    return getattr(out, "logits", out)


@pytest.mark.parametrize("name", MODELS)
def test_attach_train_save_load_and_remove(name, tmp_path):
    torch.manual_seed(0)
    model = MODELS[name]().eval()
    x = {"input_ids": torch.randint(3, 30, (20, 6))} if name == "Roberta" else torch.randn(20, 3, 32, 32)
    labels, original, expected = torch.arange(20) % 5, copy.deepcopy(model), scores(model, x)

    adapter = lagtri.adapt(model, x, rank=6)
    assert_close(scores(model.train(), x), expected, atol=1e-6, rtol=1e-5)
    assert {p for p in model.parameters() if p.requires_grad} == set(adapter.parameters())
    optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
    cycle = lagtri.VCycle(model, optimiser, every=2)
    for _ in range(5):
        optimiser.zero_grad()
        (losses := nn.functional.cross_entropy(scores(model, x), labels, reduction="none")).mean().backward()
        optimiser.step()
        cycle.step(losses)
    trained = scores(model.eval(), x)
    assert nn.functional.cross_entropy(trained, labels) < nn.functional.cross_entropy(expected, labels) - 0.05

    adapter.save(tmp_path / "adapter.lagtri")
    head = "out" if name == "head first" else None
    lagtri.adapt(
        other := copy.deepcopy(original), head=head, adapter=lagtri.load(tmp_path / "adapter.lagtri")
    )
    assert_close(scores(other, x), trained)

    assert lagtri.remove_adapter(model) is adapter
    assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)
    assert_close(scores(model, x), expected)
    assert all(p.requires_grad for p in model.parameters())
    assert not any(module.training for module in model.modules())
    assert all(module.training for module in model.train().modules())


def test_copies_compile_and_half_precision():
    torch.compiler.reset()
    model, x = plain(), torch.randn(99, 3, 32, 32)
    adapter = lagtri.adapt(model, DataLoader(TensorDataset(x, torch.zeros(99)), 10))
    nn.init.normal_(adapter.hat.weight, std=0.1)
    expected = model(x)
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_close(other.eval()(x), expected)
        assert not lagtri.remove_adapter(other).training
        assert not torch.allclose(other(x), expected)
    assert adapter.training
    assert_close(torch.compile(model, fullgraph=True, backend="aot_eager")(x), expected)
    with torch.autocast("cpu"):
        assert_close(model(x), expected.bfloat16(), atol=0.1, rtol=0)
    assert_close(model.bfloat16()(x.bfloat16()), expected.bfloat16(), atol=0.2, rtol=0)


def test_a_compiled_model_notices_the_adapter():
    torch.compiler.reset()
    model, x = HeadFirst().eval().requires_grad_(False), torch.randn(20, 3, 32, 32)
    compiled = torch.compile(model, backend="eager")
    before = compiled(x)
    nn.init.ones_(lagtri.adapt(model, TensorDataset(x), rank=2).hat.weight)
    assert_close(compiled(x), before + 2)


def test_the_projection_is_a_whitened_pca():
    features = 100 + torch.randn(500, 9).double() @ torch.randn(9, 9).double()
    adapter = lagtri.LagAdapter(9, 3, 4, 8, train_pca=False).double().fit_pca(features)
    assert_close(
        adapter.squash(features).logit().abs().numpy(),
        np.abs(PCA(4, whiten=True).fit_transform(features.numpy())),
    )
    assert not adapter(features).any()
    assert sum(p.numel() for p in adapter.parameters()) == (9 + 1) * 4 + 4 * 8 * 3
    assert [name for name, p in adapter.named_parameters() if p.requires_grad] == ["hat.weight"]


def test_directions_without_variance_are_not_magnified():
    features = torch.randn(50, 1).expand(50, 4)
    adapter = lagtri.LagAdapter(4, 1, 3, 8).fit_pca(features)
    assert_close(adapter.squash(features)[:, 1:], torch.full((50, 2), 0.5))


def test_a_stored_adapter_still_loads():
    adapter = lagtri.load(Path(__file__).with_name("adapter_format_1.lagtri"))
    assert_close(adapter(torch.tensor([[1.0, 3]])), torch.tensor([[0.5]]).sigmoid())


def twice():
    lagtri.adapt(model := plain())
    lagtri.adapt(model)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (twice, "already has an adapter"),
        (lambda: lagtri.adapt(nn.ReLU()), "found no nn.Linear"),
        (lambda: lagtri.adapt(plain(), torch.randn(3, 3, 8, 8)), "more than 12 samples"),
        (lambda: lagtri.adapt(plain(), []), "empty"),
        (lambda: lagtri.adapt(plain(), adapter=lagtri.LagAdapter(12, 6, 2, 2)), "the head maps 12 to 5"),
        (lambda: lagtri.adapt(plain())(torch.randn(1, 3, 8, 8)), "the head's features"),
        (lambda: lagtri.remove_adapter(plain()), "has no adapter"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
