"""The numbers that set how strict `auto` is, and that nothing derives, with what each trades.

Effects on labels are in log odds. docs/reference.md lists this module as a table.
"""

SHARES = {"linear": 0.4, "slices": 0.4, "columns": 0.2}
"""Of the false-alarm rate. A larger share makes those checks a little keener, and the others
less."""

UNRELATED = (0.5, 0.8)
"""The share of the others' slope that harmful labels have lost: among alike sources, and among
sites whose levels vary. From a half, a source's mere level predicts it better than the consensus
does. Lower rejects sites whose outcomes are noisier."""
VARIED_LEVELS = 0.5
"""The standard deviation of the sources' levels from which the second of those shares applies."""
CLEAR = 3.0
"""A deviate, or a log likelihood ratio, that supports a test which does not rest on it alone. Lower
acts on more honest differences."""
HARM = (2.0, 0.01)
"""What undoing a column's fault must also gain: in standard errors, and as a share of those rows'
log loss. Lower blanks honest columns; higher leaves milder faults as notes."""
GIVEN_AWAY = 0.75
"""A faulty column gives its source's labels away if it avoids this share of the errors that it
leaves in the other sources. Lower rejects sources that blanking would mend."""
SPREAD_FLOOR = (0.2, 0.05)
"""The least standard deviation among honest sources, of the level and of the relative slope. Lower,
and size alone gives a finding; higher, and larger changes go unnamed."""
MAX_SLOPE_SPREAD = 0.35
"""The most that the slope's is estimated at, beyond what the median source shows. Lower rejects
varied sites; higher lets two camps pass as one."""
FEW_SOURCES = 3
"""A spread from k sources is raised by the share 3 / k, since few sources understate it. More keeps
honest sources of a small core, and also more bad ones."""
MAX_BENT_COLUMNS = 50
"""Measurements that get a curve in the linear consensus: those most related to the labels. Time
grows with the cube."""

BAGS = 5
"""Of sources, for the trees' consensus. More bags outvote more colluders, on fewer rows each, and
take longer."""
OWN_CALIBRATION = (2.0, 0.2)
"""The prior standard deviation of a source's own level and slope. Wider lets a small source absorb
its trigger; narrower makes slices of a stricter partner's level."""
SHARE_OF_A_SLICE = (0.25, 0.75)
"""Below the first part of their due share of a slice's rows, the other sources lack it. From the
second, they have it. Higher finds triggers on commoner values, and trusts the consensus more."""
CONSENSUS_ERROR = (0.5, 2.0)
"""How far the consensus may be off in a slice that the others lack, and in one that they have.
Lower finds smaller triggers, and rejects a site that alone has some unusual kind of patient."""
SLICE_SPREAD = 0.1
"""The least standard deviation among honest sources in a slice. It trades as the spread's floor."""
USUAL_DEPARTURE = 1.5
"""Times what the median source's most suspect slices show on other rows, which is added to that
floor. More keeps sites that really differ, and lets more pass among them."""
SHARE_OF_LEVELS = 0.5
"""That addition is at least this share of the spread of the sources' levels, and a source also gets
this share of its own level, since sites that differ overall differ in parts. It trades as that one
does."""
ROUNDS = 3
"""How often a source is searched for slices. If each search finds more, it is rejected."""
SEARCH_SPREAD = 0.2
"""A search discounts a slice that a departure of this size explains. Lower wastes tests on the
consensus's own mistakes; higher overlooks large, mild slices."""
DEPTH = 4
"""Conditions in a slice. Time grows in step; a slice that needs more is found by its parts, or
missed."""
BEAM = 12
"""Slices kept at each depth. Time grows in step; fewer miss slices whose conditions show little
alone."""
CANDIDATES = 2
"""Slices that each search puts to the test. More survive the consensus's own mistakes, and raise
the bar."""
SINGLED_VALUES = 50
"""Of a column's commonest values, and of those piled up in one source, this many each can be a
condition. More cost time."""
MIN_ROWS_TO_SEARCH = 200
"""A smaller source is searched only together with the others. Lower costs time, and finds
little."""
SUSPICION = 1.5
"""The log likelihood ratio at which a source joins the accused. Lower pools weaker colluders, and
dilutes them with honest sources."""
ACCOMPLICE_RATE = 0.05
"""Once a slice is confirmed, the most honest sources that are expected to be convicted with it.
Lower lets small colluders go. It plays no part among clean sources."""

MAX_COLUMNS = 40
"""Columns that are checked for faults: those that the trees use most. Time grows with the
square."""
MIN_ROWS_TO_COMPARE = 20
"""Smaller sources and periods get no column checks, whose normal approximations would fail."""
NEW_MISSING = (0.15, 0.05)
"""The rise in missing values that must be shown, in a source and in a period. Lower rejects a site
that skips a test more often."""
NEW_PILE = 0.25
"""The same for one value of a measurement. Lower rejects a site that rounds."""
CONSTANT = 0.95
"""One value that replaces this share of all others fills the column, however common it was."""
DISPLACED = 0.25
"""The share of rows that must have other values than usual, in a column that moves alone. Lower
rejects sites with other habits."""
DETACHED = (0.6, 0.85)
"""The share of its relations that a column must lose, in a usual population and in another. Lower
finds partial shuffles, and rejects sites that use a code differently."""
WILD = 0.005
"""The share of rows far outside the usual range that is a fault. Lower rejects a source for a few
typing errors."""
DRIFT_SLACK = 0.5
"""A source may follow a shared drift by this share more or less. Lower blames a source whose people
drift more; higher hides faults in a period of drift."""
CLEAR_EDGE = 10
"""The log likelihood by which a day must beat the edge of a period, as a fault's start or end.
Lower moves edges by chance."""
PERIODS = (4, 60)
"""The fewest and the most. Months are used if they fit, and else quarters, years, weeks or days.
Longer periods show smaller faults, and place them less well."""
