% n queens on an n by n board, of which none attacks another.
side(1..n).

1 { queen(Row, Column) : side(Column) } 1 :- side(Row).

:- side(Column), 2 { queen(Row, Column) : side(Row) }.
:- Sum = 2..2*n, 2 { queen(Row, Sum - Row) : side(Row) }.
:- Difference = 1-n..n-1, 2 { queen(Row, Row + Difference) : side(Row) }.
