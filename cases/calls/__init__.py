"""How each framework spells each op. A file is loaded for the framework that its name begins with."""
