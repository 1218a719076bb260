! A routine that has a variable named like one of these imports the intrinsic under another name.
module psytrans_intrinsics
  implicit none
  intrinsic :: allocated, associated, int, lbound, max, merge, min, mod, present, size, ubound
end module psytrans_intrinsics
