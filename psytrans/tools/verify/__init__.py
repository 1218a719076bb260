"""Evidence that transformed code gives the original's answers."""

from psytrans.tools.verify.call import verify
from psytrans.tools.verify.differences import Difference
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.judge import Comparison
from psytrans.tools.verify.report import MismatchError, Report
