from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from earmark.evaluation import similarity
from earmark.evaluation.similarity import Association, agreement, associations, feature_distances, model_distances


def distances(**features):
    return {name: pdist(values[:, None]) for name, values in features.items()}


def following(feature, random):
    """The distances of embeddings whose direction turns with the feature."""
    embeddings = np.column_stack([np.cos(feature / 2), np.sin(feature / 2)])
    return model_distances(embeddings + random.normal(0, 0.1, embeddings.shape))


def test_a_models_distances_are_cosine_distances():
    embeddings = np.random.default_rng(0).normal(1, 1, (20, 8)).astype(np.float32)
    assert model_distances(embeddings) == pytest.approx(pdist(embeddings, "cosine"), abs=1e-9)


def test_an_embedding_of_zeros_is_unlike_all_others():
    assert model_distances(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]))[:3].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "embeddings",
    [np.eye(3), np.empty((0, 4)), np.zeros((9, 4)), np.outer(range(1, 9), [0.1, 0.7, 0.3]), np.full((9, 4), np.nan)],
    ids=["three", "none", "zeros", "one direction", "not numbers"],
)
def test_embeddings_that_cannot_be_ranked_have_no_distances(embeddings):
    assert model_distances(embeddings) is None


def test_features_differ_by_absolute_difference_or_euclidean_distance():
    found = feature_distances([{"one": np.array([x]), "two": np.array([3 * x, 4 * x])} for x in (2, 0, 5)])
    assert {name: each.tolist() for name, each in found.items()} == {"one": [2, 3, 5], "two": [10, 15, 25]}


def test_agreement_is_spearmans_correlation_even_with_ties():
    random = np.random.default_rng(0)
    one = random.integers(0, 6, 190)
    other = np.exp(one + random.normal(0, 2, 190))
    assert agreement(one, other) == pytest.approx(stats.spearmanr(one, other).statistic)


def test_a_semi_partial_correlation_is_the_root_of_the_variance_that_the_feature_adds():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 40))
    features, model = distances(a=a, b=a + b, c=c.round()), following(a + c, random)
    matrix = stats.spearmanr(np.column_stack([model, *features.values()])).statistic

    def explained(columns):
        return matrix[0, columns] @ np.linalg.solve(matrix[np.ix_(columns, columns)], matrix[columns, 0])

    found = associations(model, features)
    added = [explained([1, 2, 3]) - explained(others) for others in ([2, 3], [1, 3], [1, 2])]
    assert [each.correlation**2 for each in found] == pytest.approx(added)
    assert [each.q for each in found] == pytest.approx(stats.false_discovery_control([each.p for each in found]))
    assert found == associations(model, features)


def test_a_planted_feature_is_always_retained_and_its_echo_or_noise_only_by_chance(monkeypatch):
    monkeypatch.setattr(similarity, "PERMUTATIONS", 199)
    retained = Counter()
    for random in map(np.random.default_rng, range(50)):
        planted, blur, noise = random.normal(size=(3, 80))
        features, model = distances(planted=planted, echo=planted + blur / 2, noise=noise), following(planted, random)
        assert agreement(model, features["echo"]) > 0.4
        found = associations(model, features)
        assert found[0].p == 1 / 200
        retained.update(each.feature for each in found if each.retained)
    assert retained["planted"] == 50
    assert max(retained["echo"], retained["noise"]) <= 5


def test_chance_is_not_discovered_though_pairs_share_clips(monkeypatch):
    monkeypatch.setattr(similarity, "PERMUTATIONS", 199)
    random, shuffled, naive = np.random.default_rng(0), [], []
    for _ in range(100):
        own, unrelated = random.normal(size=(2, 40))
        model, features = following(own, random), distances(unrelated=unrelated)
        shuffled.append(associations(model, features)[0].p)
        naive.append(stats.spearmanr(model, features["unrelated"], alternative="greater").pvalue)
    assert np.mean(np.array(shuffled) <= 0.05) <= 0.1 < np.mean(np.array(naive) <= 0.05)
    assert stats.kstest(shuffled, "uniform").pvalue > 0.01


def test_only_positive_and_significant_correlations_are_retained():
    feature = np.random.default_rng(0).normal(size=30)
    [opposed] = associations(-pdist(feature[:, None]), distances(feature=feature))
    assert (opposed.correlation, opposed.retained) == (pytest.approx(-1), False)
    assert not Association("", correlation=0.3, p=0.01, q=0.09).retained
    assert not Association("", correlation=-0.01, p=0.01, q=0.01).retained


def test_constant_and_repeated_features_have_no_part_of_their_own():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 30))
    found = associations(following(a, random), distances(a=a, constant=np.ones(30), b=b, twice=2 * b))
    assert [each.feature for each in found] == ["a"]
    assert associations(following(a, random), distances(constant=np.ones(30))) == []
