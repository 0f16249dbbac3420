"""The data of the search benchmarks. Fashion-MNIST and WordNet are Debian's dataset-fashion-mnist and wordnet-base."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.harness import data_folder

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
CACHE = Path.home() / ".cache" / "graphknn-benchmarks"
MODEL = "Xenova/all-MiniLM-L6-v2"


def synthetic(kind, n, d, dtype=np.float64):
    rng = np.random.default_rng(n + d)
    if kind == "clustered":
        X = rng.normal(size=(n, d)) + rng.uniform(-5, 5, (50, d))[rng.integers(50, size=n)]
    elif kind == "manifold":  # five curved dimensions, and a little noise
        X = np.sin(rng.normal(size=(n, 5)) @ rng.normal(size=(5, d)) / 2) + rng.normal(0, 0.01, (n, d))
    elif kind == "duplicates":  # a tenth of the rows are distinct, and a few of them are very common
        X = rng.normal(size=(n // 10, d))[(rng.random(n) ** 3 * (n // 10)).astype(int)]
    elif kind == "integers":
        X = rng.integers(0, max(4, round(n ** (1 / d))), (n, d))
    else:
        X = {"uniform": rng.random, "gaussian": rng.standard_normal, "cauchy": rng.standard_cauchy}[kind]((n, d))
    return X.astype(dtype)


def table(name, *columns):
    frame = pd.read_csv(data_folder() / "tables" / f"{name}.csv.gz")
    numbers = frame[list(columns)] if columns else frame.select_dtypes("number").dropna()
    return np.ascontiguousarray(numbers.to_numpy(float))


def sift():
    return np.load(data_folder() / "tables" / "sift_photos.npz")["X"]


def fashion(n):
    """Up to 70,000 images; beyond that, the same images shifted by one pixel."""
    files = (FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")[: 1 + (n > 60000)])
    images = np.concatenate([np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=16) for f in files])
    shifts = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)][: -(-n // 70000)]
    return np.concatenate([np.roll(images.reshape(-1, 28, 28), s, (1, 2)) for s in shifts]).reshape(-1, 784)[:n]


def descriptors(n):
    """Histograms of gradient directions, as in SIFT, of random 16 x 16 patches of Fashion-MNIST."""
    path = CACHE / "descriptors.npy"
    if not path.exists():
        rng, parts = np.random.default_rng(0), []
        for images in np.array_split(fashion(60000).reshape(-1, 28, 28).astype(np.float32), 60):
            down, across = np.gradient(images, axis=(1, 2))
            direction = np.rint(np.arctan2(down, across) * 4 / np.pi) % 8
            maps = np.hypot(down, across)[..., None] * (direction[..., None] == np.arange(8))
            maps = sum(maps[:, i : i + 25] for i in range(4))
            maps = sum(maps[:, :, i : i + 25] for i in range(4))
            for corner in rng.choice(49, 17, replace=False):
                y, x = 2 * (corner // 7), 2 * (corner % 7)
                rows = maps[:, y : y + 13 : 4, x : x + 13 : 4].reshape(-1, 128)
                rows = 512 * rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1)
                parts.append(rows.clip(0, 255).astype(np.uint8))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, rng.permutation(np.concatenate(parts)))
    return np.load(path)[:n]


def _wordnet(kind):
    lines = [line for part in ("noun", "verb", "adj", "adv") for line in (WORDNET / f"{kind}.{part}").open()]
    return [line for line in lines if not line.startswith(" ")]


def embeddings(n):
    """Sentence embeddings of up to 100,000 WordNet entries."""
    path = CACHE / "embeddings.npy"
    if not path.exists():
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"))
        texts = sorted({line.split()[0].replace("_", " ") for line in _wordnet("index")})
        tokens = sorted((text.ids for text in tokenizer.encode_batch(texts, padding=None)), key=len)[:100_000]
        parts = []
        for length in sorted(set(map(len, tokens))):
            same = np.array([ids for ids in tokens if len(ids) == length])
            for ids in np.array_split(same, len(same) // 128 + 1):
                inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                parts.append(model.run(None, inputs)[0].mean(axis=1))
        X = np.random.default_rng(0).permutation(np.concatenate(parts))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, X / np.linalg.norm(X, axis=1, keepdims=True))
    return np.load(path)[:n]


def glosses(n):
    """TF-IDF of WordNet's definitions."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = [line.partition("|")[2] for line in _wordnet("data")]
    return sparse.csr_array(TfidfVectorizer().fit_transform(texts[:: len(texts) // n][:n]))


def features(name):
    return sparse.csr_array(sparse.load_npz(data_folder() / "graphs" / name / "features.npz"))
