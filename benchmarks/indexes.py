"""The hnswlib index kinds beside OMP and `gram`: python -m benchmarks.indexes PART [--cache FOLDER]

Parts: embeddings, options, scaling, quality, kinds, offline. `quality` and `kinds` read real data from the folder in
NEARSPAN_TEST_DATA. With --cache, large indexes are built once and then loaded. Queries use one thread.
"""

import argparse
import json
import os
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.workloads import mixtures, planted
from nearspan import Index
from nearspan.core.options import FAMILIES
from nearspan.offline import nearest_segments

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def timed(function, *arguments, **options):
    """The result and its seconds: of processor time, or of real time where there are two threads."""
    clock = perf_counter if options.get("threads") == 2 else process_time
    start = clock()
    return function(*arguments, **options), clock() - start


def each_ms(function, vectors):
    """Mean milliseconds for one vector a call."""
    function(vectors[0])
    return 1e3 * timed(lambda: [function(vector) for vector in vectors])[1] / len(vectors)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def built(points, name, cache):
    """A graph index, and the processor seconds that it took to build."""
    path = cache and cache / f"{name}.index"
    if path and path.exists():
        return Index.load(path), json.loads(path.with_suffix(".json").read_text())
    start = process_time()
    index = Index(points, kind="graph")
    seconds = process_time() - start
    if path:
        index.save(path)
        path.with_suffix(".json").write_text(json.dumps(seconds))
    return index, seconds


def token_embeddings(cache):
    """An index of 249,002 unit token embeddings, its build time, and 1,000 more embeddings."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(MODEL, "model.safetensors"), "np") as file:
        tokens = file.get_tensor("embeddings.word_embeddings.weight")[:250_002]
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    order = np.random.default_rng(0).permutation(len(tokens))
    return *built(tokens[order[1000:]], "embeddings", cache), tokens[order[:1000]]


def omp(points, vectors, k):
    """The distances of orthogonal matching pursuit on unit points, by one float32 matrix product a step."""
    residuals, chosen = vectors, np.empty((len(vectors), 0), np.int64)
    for _ in range(k):
        products = residuals @ points.T
        chosen = np.column_stack([chosen, np.abs(products, out=products).argmax(axis=1)])
        basis = np.linalg.qr(points[chosen].mT)[0]
        residuals = vectors - (basis @ (basis.mT @ vectors[..., np.newaxis]))[..., 0]
    return np.linalg.norm(residuals, axis=1)


def embeddings(cache):
    index, seconds, held_out = token_embeddings(cache)
    points, vectors, random = index.points, held_out[-400:], np.random.default_rng(1)
    print(f"Built in {seconds:.0f} processor seconds; {index.nbytes / 1e6:.0f} MB, points {points.nbytes / 1e6:.0f} MB")
    row("k", "OMP ms", "graph ms", "ratio", "batch OMP ms", "batch graph ms", "ratio", "distance", "planted", "threads")
    for k in (3, 8):

        def query(vectors, k=k, threads=1):
            return index.query(vectors, k, "subspace", threads=threads)

        scan = each_ms(lambda vector, k=k: omp(points, vector[np.newaxis], k), vectors[:30])
        one = each_ms(query, vectors)
        theirs, products = timed(lambda k=k: np.concatenate([omp(points, part, k) for part in np.split(vectors, 2)]))
        ours, batch = timed(query, vectors)
        two = timed(query, vectors, threads=2)[1]
        exact, supports = planted(points, 500, k, random, noise=0.0)
        recovered = (np.sort(query(exact).indices) == np.sort(supports)).all(axis=1).mean()
        per = 1e3 / len(vectors)
        distance = f"{ours.distance.mean() / theirs.mean():.4f}"
        row(k, scan, one, scan / one, products * per, batch * per, products / batch, distance, recovered, batch / two)


def options(cache):
    """Each option's time over the plain query's, one vector a call."""
    index, _, held_out = token_embeddings(cache)
    (n, d), random = index.points.shape, np.random.default_rng(2)
    groups = tuple(map(str, random.integers(5, size=n)))
    index._adopt(index.points, None, groups, None, index.options)  # groups, without a second build
    cases = {
        "exclude 1,000": {"exclude": list(range(1000))},
        "include": {"include": [7]},
        "one_per_group": {"one_per_group": True},
        "origin": {"origin": True},
        "intercept": {"intercept": True},
        "dimension_weights": {"dimension_weights": random.random(d).tolist()},
        "top=10": {"top": 10},
    }
    row("family", "plain ms", *cases, "members")
    for family in FAMILIES:

        def ms(family=family, **options):
            return each_ms(lambda vector: index.query(vector, 3, family, threads=1, **options), held_out[:200])

        plain = ms()
        ratios = [
            ms(**case) / plain if "origin" not in case or family in ("flat", "simplex") else ""
            for case in cases.values()
        ]
        members = each_ms(lambda j, f=family: index.query(members=[j], k=3, family=f, threads=1), range(200))
        row(family, plain, *ratios, members / plain)


def scaling(cache):
    """Standard normal points in 32 dimensions, in float32."""
    row("n", "build, processor s", "MB", "k = 3 ms", "k = 8 ms", "k = 3 distance / OMP's", "k = 8 distance / OMP's")
    for n in (10_000, 100_000, 1_000_000):
        random = np.random.default_rng(3)
        points, vectors = np.split(random.standard_normal((n + 100, 32), np.float32), [n])
        index, seconds = built(points, f"normal-{n}", cache)
        unit = points / np.linalg.norm(points, axis=1, keepdims=True)
        times = [each_ms(lambda v, k=k, i=index: i.query(v, k, "subspace", threads=1), vectors) for k in (3, 8)]
        ratios = [index.query(vectors, k, "subspace").distance.mean() / omp(unit, vectors, k).mean() for k in (3, 8)]
        row(f"{n:,}", seconds, index.nbytes / 1e6, *times, *map(float, ratios))


def real(name):
    return np.load(Path(os.environ["NEARSPAN_TEST_DATA"]) / "data" / f"{name}.npz")


def quality(cache):
    """Mean distance over `gram`'s at k = 3, both with the default time limit."""
    random, m = np.random.default_rng(4), 30
    spectra = random.permutation(real("earthlib")["points"])
    digits = real("usps")
    row("data", "family", "graph / gram", "graph ms", "gram ms", "gram proven")
    for points, queries in (
        (spectra[m:], {"earthlib mixtures": mixtures(spectra[m:], m, 3, random), "earthlib held out": spectra[:m]}),
        (digits["points"], {"usps": random.permutation(digits["queries"])[:m]}),
    ):
        graph, gram = Index(points, kind="graph"), Index(points, kind="gram")
        for name, vectors in queries.items():
            for family in FAMILIES:
                graph.query(vectors[0], 3, family)
                ours, seconds = timed(graph.query, vectors, 3, family, threads=1)
                best, gram_seconds = timed(gram.query, vectors, 3, family, threads=2)
                ratio, proven = ours.distance.mean() / best.distance.mean(), (best.status == "optimal").mean()
                row(name, family, f"{ratio:.3f}", 1e3 * seconds / m, 2e3 * gram_seconds / m, proven)


def kinds(cache):
    """The three kinds on 498 USGS spectra, for 500 mixtures at k = 2."""
    points = real("usgs498")["points"]
    vectors = mixtures(points, 500, 2, 5)
    gram = Index(points)
    row("family", "kind", "build s", "MB", "batch ms", "one a call ms", "within 1.05")
    for family in ("subspace", "flat", "simplex", "cone"):
        best = gram.query(vectors, 2, family, time_limit=None).distance
        builds = {"gram": {}, "graph": {"kind": "graph"}, "induced": {"kind": "induced", "family": family, "k": 2}}
        if family == "simplex":
            builds["induced, segment_epsilon=0.25"] = builds["induced"] | {"segment_epsilon": 0.25}
        for name, build in builds.items():
            index, building = timed(Index, points, threads=1, **build)
            one = each_ms(lambda vector, i=index, f=family: i.query(vector, 2, f, threads=1), vectors[:20])
            fits, seconds = timed(index.query, vectors, 2, family, threads=1)
            near = (fits.distance <= 1.05 * best).mean()
            row(family, name, building, f"{index.nbytes / 1e6:.0f}", 1e3 * seconds / len(vectors), one, near)
            del index


def offline(cache):
    """One vector among standard normal points, beside the nearest segment by a scan of all pairs."""
    row("n", "d", "s, two threads", "distance / best")
    for n, d in ((10_000, 8), (100_000, 8), (100_000, 64)):
        random = np.random.default_rng(6)
        points, vector = random.standard_normal((n, d)), random.standard_normal(d)
        nearest_segments(points[:10], vector)
        fits, seconds = timed(nearest_segments, points, vector, threads=2)
        row(f"{n:,}", d, seconds, fits.distance[0] / nearest_segment(points - vector, fits.distance[0]))


def nearest_segment(offsets, known):
    """The least distance from the origin to a segment, if it is below `known`."""
    squares, best = np.vecdot(offsets, offsets), known**2
    spans = np.sqrt(squares - best)
    left, right = (np.column_stack([offsets, spans]).astype(np.float32),) * 2
    for start in range(0, len(offsets), 500):
        # A segment comes within `known` only if <a, b> + spans[a] spans[b] < known^2.
        a, b = np.nonzero(left[start : start + 500] @ right[start:].T < known**2 + 1e-3)
        a, b = a + start, b + start
        products = np.vecdot(offsets[a], offsets[b])
        inner = (products < squares[a]) & (products < squares[b])
        heights = (squares[a] * squares[b] - products**2)[inner] / (squares[a] + squares[b] - 2 * products)[inner]
        best = min(best, heights.min(initial=best))
    return np.sqrt(best)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (embeddings, options, scaling, quality, kinds, offline)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parts[arguments.part](arguments.cache)
