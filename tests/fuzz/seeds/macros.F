#include "common.h"
      INCLUDE 'common.h'
      STRUCTURE /S/
        REAL*4 X
      END STRUCTURE
      RECORD /S/ R
      POINTER (P, Z)
C$OMP PARALLEL DO
C$OMP& PRIVATE(I)
#ifdef A
      DO 5 I = 1, N
#else
      DO 5 I = 1, 2
#endif
C$    K = 1
      IF (I.EQ.1) THEN; X = 1
#if ON
     + + R.X
#endif
      ELSE IF (I.EQ.2) THEN
      END IF
    5 CALL F(%VAL(I))
      END
