"""Cards by the names that they are sold under, and their architectures."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

#: Each model is the one word that tells it apart: 7900 is the RX 7900 XT, XTX and GRE. A mobile part, such as the
#: 7700S, may be another chip than its desktop namesake, so it counts only if it is listed.
_MODELS = {
    "gfx900": "mi25",
    "gfx906": "mi50 mi60 vii",
    "gfx908": "mi100",
    "gfx90a": "mi200 mi210 mi250 mi250x",
    "gfx942": "mi300 mi300a mi300x mi308x mi325 mi325x",
    "gfx950": "mi350 mi350x mi355 mi355x",
    "gfx1010": "5700",
    "gfx1011": "v520",
    "gfx1012": "w5500",
    "gfx1030": "6800 6900 6950 v620 w6800",
    "gfx1031": "6700 6750",
    "gfx1032": "6600 6650 w6600",
    "gfx1034": "6500",
    "gfx1035": "680m",
    "gfx1100": "7900 w7800 w7900",
    "gfx1101": "7700 7800 v710 w7700",
    "gfx1102": "7600",
    "gfx1103": "760m 780m",
    "gfx1150": "880m 890m",
    "gfx1151": "8050s 8060s",
    "gfx1152": "840m 860m",
    "gfx1153": "820m",
    "gfx1200": "9060",
    "gfx1201": "9070 r9600d r9700",
    "sm_60": "p100",
    "sm_61": "1060 1070 1080 p40",
    "sm_70": "v100",
    "sm_75": "2060 2070 2080 t4",
    "sm_80": "a30 a100 a800",
    "sm_86": "3050 3060 3070 3080 3090 a10 a10g a40 a4000 a5000 a6000",
    "sm_89": "4060 4070 4080 4090 l4 l40 l40s",
    "sm_90": "gh200 h20 h100 h200 h800",
    "sm_100": "b200 gb200",
    "sm_103": "b300 gb300",
    "sm_120": "5060 5070 5080 5090",
}
_TRIMMINGS = re.compile(r"^(rx|rtx|gtx)|(xtx|xt|gre|ti|super)$")


@dataclass(frozen=True)
class Card:
    """`model` is empty where only the architecture was named."""

    architecture: str
    model: str = ""

    @property
    def platform(self) -> str:
        return "rocm" if self.architecture.startswith("gfx") else "cuda"


CARDS = {
    model or architecture: Card(architecture, model)
    for architecture, models in _MODELS.items()
    for model in ("", *models.split())
}


@cache
def find_card(name: str) -> Card | None:
    """The card in `AMD Radeon RX 9070 XT`, `rx9070xt`, `MI 300X`, `gfx942:xnack-` or `sm90`. None if it is unknown."""
    text = re.sub(r"\bsm[-_ ]?(?=\d)", "sm_", re.sub(r"\bmi[-_ ](?=\d)", "mi", name.lower()))
    # Both makers have sold an 860M.
    platform = "cuda" if re.search(r"nvidia|geforce|[gr]tx", text) else "rocm" if "radeon" in text else ""
    for word in re.findall(r"sm_\d+|[a-z0-9]+", text):
        card = CARDS.get(_TRIMMINGS.sub("", word))
        if card and platform in ("", card.platform):
            return card
    return None


def names_card(name: str, device: str, architecture: str, surely: bool = False) -> bool:
    """Whether an entry's `gpu` may mean this card. Unless `surely`, a card whose model is not told may be any."""
    named, card = find_card(name), find_card(device)
    architecture = architecture or (card.architecture if card else "")
    if name in f"{device} {architecture}".lower():
        return True
    if not (device or architecture):
        return not surely
    if named is None or named.architecture != architecture:
        return False
    # MI300 stands for MI300X, on either side.
    model = card.model if card else ""
    return model.startswith(named.model) or (not surely and named.model.startswith(model))
