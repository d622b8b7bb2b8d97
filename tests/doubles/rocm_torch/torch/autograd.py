forward_ad = None
