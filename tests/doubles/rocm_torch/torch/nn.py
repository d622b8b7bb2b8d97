functional = None
