"""An op that is made of a reference and its shapes alone. `assert_conforms` and `declare` both build one."""
