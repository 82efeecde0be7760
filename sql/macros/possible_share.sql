-- A part of a peak, or NULL where it is too high to be true. Peaks are rounded, and chips boost past their stated clock.
(share) as if(share <= 1.02, share, null)
