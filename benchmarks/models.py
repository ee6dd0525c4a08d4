"""Tag words beside python-crfsuite, and solve the UAI models with every solver that takes them."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pycrfsuite
from common import parser, print_table, timed

import segcrf

PENALTIES = (0.01, 0.1, 1.0)


def word_features(words, index):
    word = words[index]
    return {
        "bias": 1.0,
        "word": word.lower(),
        "prefix": word[:2].lower(),
        **{f"suffix{length}": word[-length:].lower() for length in (1, 2, 3)},
        "title": word.istitle(),
        "upper": word.isupper(),
        "digit": word.isdigit(),
        "before": words[index - 1].lower() if index else "<start>",
        "after": words[index + 1].lower() if index + 1 < len(words) else "<end>",
    }


def read_sentences(path):
    sentences, tags = [], []
    for paragraph in path.read_text("utf-8").strip().split("\n\n"):
        words, own = zip(*(line.split("\t") for line in paragraph.split("\n")), strict=True)
        sentences.append([word_features(words, index) for index in range(len(words))])
        tags.append(list(own))
    return sentences, tags


def fit_segcrf(sentences, tags, l2):
    return segcrf.ChainCRF(l2).fit(sentences, tags).predict


def fit_crfsuite(sentences, tags, l2, all_pairs):
    possible = {f"feature.possible_{kind}": all_pairs for kind in ("states", "transitions")}
    trainer = pycrfsuite.Trainer("lbfgs", {"c1": 0, "c2": l2, **possible}, verbose=False)
    for sentence, own in zip(sentences, tags, strict=True):
        trainer.append(sentence, own)
    tagger = pycrfsuite.Tagger()
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(str(Path(folder) / "model"))
        tagger.open(str(Path(folder) / "model"))
    return lambda sentences: [tagger.tag(sentence) for sentence in sentences]


TAGGERS = {
    "segcrf": fit_segcrf,
    "python-crfsuite": partial(fit_crfsuite, all_pairs=False),
    "python-crfsuite, all weights": partial(fit_crfsuite, all_pairs=True),
}


def tagging_rows(folder):
    training = read_sentences(folder / "train.tsv")
    sentences, truth = read_sentences(folder / "test.tsv")
    fit_segcrf(sentences[:1], truth[:1], 1)(sentences[:1])  # so that no row pays for compiling
    for l2 in PENALTIES:
        for name, fit in TAGGERS.items():
            predict, fitting = timed(partial(fit, *training, l2))
            tags, tagging = timed(partial(predict, sentences), repeats=3)
            accuracy = np.mean(np.concatenate(tags) == np.concatenate(truth))
            yield name, l2, f"{accuracy:.4f}", f"{fitting:.1f}", f"{tagging:.2f}"


def solved(path, solver):
    try:
        job = partial(segcrf.solve, solver=solver)
        solution, seconds = timed(lambda: job(segcrf.FactorGraph.from_uai(path)), repeats=3)
    except segcrf.InputError:
        return "refused"
    return f"{solution.energy:.5f} in {seconds:.2f} s"


def main():
    data = parser(__doc__).parse_args().data
    header = ["Tagger", "l2", "Accuracy", "Train (s)", "Tag (s)"]
    print_table(header, tagging_rows(data / "tagging"))
    solvers = ["exact", "graphcut", "bp", "icm"]
    paths = sorted((data / "uai").glob("*.uai"))
    rows = ([path.stem, *(solved(path, solver) for solver in solvers)] for path in paths)
    print_table(["Model", *solvers], rows)


if __name__ == "__main__":
    main()
