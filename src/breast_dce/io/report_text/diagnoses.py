"""The diagnoses of breast pathology, by class."""

from __future__ import annotations

import re

CLASSES = ("benign", "high-risk", "malignant")

_IN_SITU = r"in[- ]situ"
_LCIS = rf"lobular carcinoma,? {_IN_SITU}|{_IN_SITU} lobular (?:carcinoma|neoplasia)|lcis"
_KIND = rf"(?:(?:invasive|infiltrating|ductal|lobular|mammary|intraductal|metastatic|papillary|tubular|{_IN_SITU}) )*"
# The first that fits counts, so the longer names come before those that they contain.
_TERMS = {
    "unsettled": rf"(?:pleomorphic|florid) (?:{_LCIS})|(?:{_LCIS})[, (]+(?:pleomorphic|florid)|borderline phyllodes"
    r"|phyllodes tumou?r[, (]+borderline|(?:fibroepithelial|spindle cell) (?:lesion|neoplasm|proliferation)"
    r"|breast cancer(?! cent| inst| prog)|b4",
    "inadequate": r"non-?diagnostic|insufficient|inadequate|unsatisfactory|(?:diagnosis|results?) (?:is |are )?"
    r"(?:pending|deferred)|discordant|b1",
    "high_risk": rf"{_LCIS}|atypical (?:ductal|lobular|intraductal) (?:epithelial )?(?:hyperplasia|proliferation)"
    r"|adh|alh|fea|flat epithelial atypia|lobular (?:intraepithelial )?neoplasia|radial scars?|atypia|atypical"
    r"|(?:complex|radial) sclerosing lesions?|(?:intraductal )?papilloma(?:s|tosis)?|papillary (?:lesion|neoplasm)"
    r"|(?:benign )?phyllodes(?: tumou?r)?|mucoc[eo]+le-like|(?<=pathology: )high-risk|b3|uncertain malignant potential",
    "malignant": rf"{_KIND}(?:adeno)?carcinomas?(?: {_IN_SITU})?|dcis|idc|ilc|malignancy"
    r"|malignant(?: phyllodes| cells)?"
    r"|(?:angio|lipo)?sarcoma|lymphoma|melanoma|paget'?s? disease|invasive (?:breast )?cancer|metastas[ie]s|b5[abc]?",
    "benign": r"benign|fibroadenomas?|fibroadenomato(?:id|us)|fibrocystic|(?:sclerosing )?adenosis|fat necrosis|pash"
    r"|usual (?:type )?ductal hyperplasia|udh|pseudoangiomatous stromal hyperplasia|(?:stromal )?fibrosis|hamartoma"
    r"|apocrine metaplasia|columnar cell (?:changes?|hyperplasia)|duct ectasia|mastitis|abscess|lipoma|cysts?"
    r"|(?:tubular|lactating) adenoma|(?:normal|unremarkable) breast (?:tissue|parenchyma)|b2",
}
# A block is called "B3" too, so the code of a core biopsy counts only after a word that announces it.
DIAGNOSIS = re.compile(
    r"\b(?!(?<!category )(?<!category: )(?<!code )(?<!code: )b\d)(?:"
    + "|".join(f"(?P<{name}>{terms})" for name, terms in _TERMS.items())
    + r")\b"
)

ALARMING = re.compile(
    r"\b(?:(?:micro|non-?)?invas\w+|infiltrating|neoplas\w+|ca(?! \d{5})|cancer(?! cent| inst| hosp)"
    r"|\w*carcino\w+|malignan\w+|tumou?r|metasta\w+|atyp\w+"
    r"|in[- ]situ|grade|dysplas\w+|suspicious|comedo\w*|paget\w*|[dl]in ?[1-3]?"
    r"|\w*(?:sarc|blast|cyt|theli|myel)oma)\b"
)
"""What a benign report does not affirm. It keeps an unknown name for a cancer from passing beside a benign finding."""

PLAIN_WORDS = re.compile(
    r"(?:[\W\d]|\b(?:[a-h]|i{1,3}|[cm]m|x|o'clock|the|an|of|in|and|at|by|with|is|are|there|this|shows?|showing|reveals?"
    r"|sections?|cores?|levels?|deeper|findings|features|consistent|positive for|contains?|involved|involving|arising"
    r"|infiltrated|associated|adjacent|background|fragments?|foc(?:us|i|al|ally)|(?:multi|uni)focal|extensive|residual"
    r"|recurrent|one|two|single|multiple|small|minute|microscopic|scant|incidental|high|low|intermediate|nuclear|grade"
    r"|well|moderately|poorly|differentiated|(?:micro|non)?invasive|infiltrating|duct(?:al)?"
    r"|lobular|mammary|intraductal"
    r"|in situ|(?:micro)?papillary|mucinous|tubular|medullary|metaplastic|apocrine|cribriform|solid|comedo|classic|type"
    r"|encapsulated|adenoid|cystic|mixed|sclerosed|sclerosing|epithelial|cytologic(?:al)?|columnar|cell|changes?|tissue"
    r"|demonstrates?|diffuse|large|breast|left|right|biopsy|excision|mass|lesion|category|code)\b)*"
)
"""All that may lead up to a diagnosis of cancer or high risk, beside other diagnoses."""
