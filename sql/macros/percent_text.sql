-- A fraction as a whole percentage, for use inside a sentence.
(fraction) as format('{:.0f}%', 100.0::double * fraction)
