"""Whether each loop is parallel and offloadable, and why not; and a page of what became of it."""

from psytrans.tools.explain.explanation import Explanation, explain
