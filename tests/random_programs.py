"""Random routines full of loops, and one program that runs many of them."""

from itertools import count

MODULE = """\
module {name}
  implicit none
  integer, parameter :: two = 2
  integer :: calls = 0
contains
  subroutine work(n, m, a, b, c, d, x, s)
    integer, intent(in) :: n, m
    real(8), intent(inout) :: a(-20:20), b(-20:20), c(-20:20, -20:20), d(-20:20, -20:20), x
    integer, intent(inout) :: s
    integer :: i, j, k, p, q, top
    real(8) :: t, u, w(-20:20), v(n + 3)
    i = 1; j = 2; k = 3; p = 1; q = 0; top = 3
    t = 0.5d0; u = 0.25d0; w = 0.75d0; v = 1.5d0
{body}
  end subroutine work
  subroutine blend(y, z)
    real(8), intent(inout) :: y
    real(8), intent(in) :: z
    if (z > 0.9d0) return
    y = 0.5d0*y + 0.3d0*z
  end subroutine blend
  subroutine smear(y, at)
    real(8), intent(inout) :: y(:)
    integer, intent(in) :: at
    y(at + 21) = 0.5d0*y(at + 20) + 0.1d0
  end subroutine smear
  integer function tick()
    calls = mod(calls + 1, 3)
    tick = calls
  end function tick
end module {name}
"""

DRIVER = """\
program main
{uses}
  implicit none
{calls}
contains
  subroutine try(number, work)
    integer, intent(in) :: number
    external :: work
    integer, parameter :: sizes(2, 6) = reshape([0, 3, 3, 0, 1, 1, 2, 5, 7, 4, 6, 6], [2, 6])
    real(8) :: a(41), b(41), c(41*41), d(41*41), x
    integer :: s, run, at
    do run = 1, 6
      c = [(mod(at*at, 97)/97d0, at = 1, size(c))]
      d = 1 - c(size(c):1:-1)
      a = c(101:141)
      b = c(211:251)
      x = 0.3d0
      s = 1
      call work(sizes(1, run), sizes(2, run), a, b, c, d, x, s)
      print '(i0, 1x, 2(i0, 1x), 5z17)', number, run, s, x, hash(a), hash(b), hash(c), hash(d)
      flush (6)
    end do
  end subroutine try
  integer(8) function hash(values)
    real(8), intent(in) :: values(:)
    integer :: at
    hash = 0
    do at = 1, size(values)
      hash = ieor(ishftc(hash, 7), transfer(values(at), hash))
    end do
  end function hash
end program main
"""

RANGES = [
    *["1, n"] * 6,
    *["1, m"] * 3,
    *["2, n + 1", "0, m - 1", "n, 1, -1", "1, n, 2", "m, -2, -3", "1, 3", "two, 5", "4, 3"],
    *["1, top", "top, n", "1, 6, m + 1", "n, 0, -m - 1", "1, min(n, m)", "1, tick() + 1"],
]


def driver(names):
    """A program that prints a digest of what each module's routine does, for several sizes."""
    uses = "\n".join(f"  use {name}, only: {name}_work => work" for name in names)
    calls = "\n".join(f"  call try({at}, {name}_work)" for at, name in enumerate(names))
    return DRIVER.format(uses=uses, calls=calls)


class Generator:
    """Writes statements that stay within bounds and never read an undefined value."""

    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.serial = count(1)
        # Most of a routine's loops are alike, as they are in real code, so that they can fuse.
        self.usual = {counter: self.pick(RANGES) for counter in "ijk"}
        self.wildness = self.pick([0.05, 0.15, 0.4])

    def module(self, name):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.loop([], self.pick([1, 1, 2, 2, 2, 3]))
            lines += self.statement([]) if self.is_wild() else []
        for name_read in self.random.sample("ijkpqtuw", self.pick([0, 0, 1, 3])):
            total = {"w": "x = x + sum(w)", "t": "x = x + t", "u": "x = x + u"}
            lines.append(total.get(name_read, f"s = mod(3*s + {name_read}, 1009)"))
        return MODULE.format(name=name, body="\n".join(f"    {line}" for line in lines))

    def is_wild(self):
        return self.random.random() < self.wildness

    def loop(self, outer, depth):
        free = [counter for counter in "ijk" if counter not in outer]
        counter = self.pick(free) if self.is_wild() else free[0]
        bounds = self.usual[counter]
        if self.is_wild():
            triangles = [f"1, {name}" for name in outer] + [f"{name} + 1, n" for name in outer]
            bounds = self.pick(RANGES + triangles * 5)
        counters, number = [*outer, counter], next(self.serial)
        style = self.pick(["plain"] * 4 + ["named", "labelled"])
        body = self.loop(counters, depth - 1) if depth > 1 else []
        for _ in range(int(self.is_wild()) if body else self.random.randint(1, 4)):
            at = self.pick([0, len(body)]) if depth > 1 else len(body)
            body[at:at] = self.statement(counters)
        if depth > 1 and self.is_wild():
            body += self.loop(counters, depth - 1)
        if self.is_wild():
            jumps = {"named": f"cycle loop{number}", "labelled": f"goto {number}"}
            jump = self.pick([jumps.get(style, "cycle")] * 4 + ["exit", "return"])
            body.insert(self.pick([0, len(body)]), f"if ({self.condition(counters)}) {jump}")
        head, tail = {
            "plain": ("do", "end do"),
            "named": (f"loop{number}: do", f"end do loop{number}"),
            "labelled": (f"do {number}", f"{number} continue"),
        }[style]
        return [f"{head} {counter} = {bounds}", *(f"  {line}" for line in body), tail]

    def index(self, counters, usual=-1):
        if not counters:
            return self.pick(["1", "n", "p", "i"])
        if self.is_wild():
            counter = self.pick(counters)
            return self.pick(["p", "mod(q, 9)", "1", f"n - {counter}", f"{counter}/2", counter])
        return counters[usual] + self.pick([""] * 6 + [" - 1", " + 1"])

    def element(self, counters):
        name = self.pick("abwcd" if len(counters) < 2 else "awccccdddd")
        if name in "cd":
            return f"{name}({self.index(counters)}, {self.index(counters, 0)})"
        return f"{name}({self.index(counters)})"

    def value(self, counters):
        def term():
            simple = ["t", "u", "x", "n", *counters]
            return self.pick(simple) if self.random.random() < 0.25 else self.element(counters)

        forms = [
            "0.5d0*{} + 0.3d0*{}",
            "0.4d0*({} - {})",
            "max(0.8d0*{}, 0.9d0*{})",
            "0.7d0*abs({})",
        ]
        return self.pick(forms).format(term(), term())

    def condition(self, counters):
        tests = [f"{self.element(counters)} > 0.6d0"] * 2
        return self.pick([*tests, f"{self.index(counters)} > 2", "n > m"])

    def statement(self, counters):
        target, value = self.element(counters), self.value(counters)
        index, scalar = self.index(counters), self.pick(["t", "u", f"w({self.index(counters)})"])
        plain = [
            *[[f"{target} = {value}"]] * 4,
            [f"{scalar} = {value}", f"{target} = {scalar}*0.9d0"],
            [f"{self.pick('tu')} = 0.1d0*{self.pick(['n', 'x', 'a(m)'])}"],
            [f"p = {self.pick(counters or ['m'])} + 1", f"{self.element(['p'])} = {value}"],
            [f"if ({self.condition(counters)}) {target} = {value}"],
            [f"s = s + {index}"],
        ]
        wild = [
            [f"x = x + {self.element(counters)}"],
            [f"s = mod(2*s + {index}, 1009)"],
            [f"{scalar} = {value}"],
            ["q = q + two", f"a(mod(q, 9)) = {value}"],
            ["top = mod(top + 1, 4)"],
            ["v(1:n) = a(1:n)*0.5d0", f"{target} = sum(v)/9"],
            [f"a(1:m) = 0.5d0*{self.pick(['a(0:m - 1)', 'b(1:m)', 'c(1:m, n)'])}"],
            [f"{target} = 0.1d0*{self.pick(['maxval(b(0:n))', 'dot_product(a(1:2), b(1:2))'])}"],
            [f"call blend({target}, {value})"],
            [f"call smear({self.pick(['a', 'a(20:-20:-1)', 'c(:, n)'])}, {index})"],
            [f"if ({index} /= 1) s = s + 7/({index} - 1)"] if index != "1" else ["s = s + 1"],
            [
                f"if ({self.condition(counters)}) then",
                f"  {scalar} = {value}",
                "else",
                f"  {self.pick([scalar, target])} = {self.value(counters)}",
                "end if",
            ],
        ]
        return self.pick(wild if self.is_wild() else plain)
