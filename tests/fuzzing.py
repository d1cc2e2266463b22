"""Damages records at random, for the parsers' fuzz tests."""

_ODD_SCALARS = [None, True, -1, 2**70, 1.5, 1e308]
_ODD_TEXTS = ["", "\ud800", "\0", "a\0b", "../..", "9" * 5000, "text", "user"]
_ODD_CONTAINERS = [[], [[]], [None], [None, [1]], {}, {"id": {}}, {"type": []}]


def mutated(value, chance):
    if chance.random() < 0.06:
        return chance.choice([*_ODD_SCALARS, *_ODD_TEXTS, *_ODD_CONTAINERS])
    if isinstance(value, dict):
        return {key: mutated(item, chance) for key, item in value.items() if chance.random() > 0.03}
    return [mutated(item, chance) for item in value] if isinstance(value, list) else value
