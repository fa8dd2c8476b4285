import inspect

from earmark import Earmark


def test_every_verb_has_a_signature_though_its_types_are_imported_late():
    signatures = {name: inspect.signature(verb) for name, verb in inspect.getmembers(Earmark, inspect.isfunction)}
    assert "labeled" in signatures["run"].parameters
