C     A comment
      BLOCK DATA B
      COMMON /C/ U(2), V // W
      DATA U /2*0./, V /4HA!'B/
      END
      SUBROUTINE S(A, N, *)                                             00000010
      IMPLICIT DOUBLE PRECISION (A-H)
      CHARACTER*8 T, Q*(*)
      PARAMETER (M = 2, Q = 'AB
     1CD')
      DIMENSION A(N, *)
      EQUIVALENCE (X, Y)
      NAMELIST /L/ X
      EXTERNAL F
      SAVE
      DO 10 I = 1, N
      DO 10 J = 1.5
      DO10,K=1,M
*     Another
         A(I, K) = A(I, K)
     &     + 1 . D 0 ! more
   10 CONTINUE
      IF (X .GT. 1.E0) GO TO (10, 20), I
      IF (X) 10, 20, 30
   20 ASSIGN 30 TO I
      ENTRY E(A)
	CALL F(3HA,B,
	1 *20)
   30 FORMAT (2H), I3)
      RETURN 1
      END
