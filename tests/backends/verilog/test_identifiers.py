import pytest

from perceptron_sim.backends.verilog.identifiers import validate_module_name


@pytest.mark.parametrize("name", ["", "9lives", "my-gate", "a b", "größe", "x\n", "a" * 101])
def test_invalid_identifier_is_rejected(name):
    with pytest.raises(ValueError, match="cannot name a Verilog module; use up to 100 letters"):
        validate_module_name(name)


@pytest.mark.parametrize("name", ["and", "module", "logic"])
def test_keyword_is_rejected(name):
    with pytest.raises(ValueError, match=f"reserved word in Verilog; name the module {name}_gate"):
        validate_module_name(name)
