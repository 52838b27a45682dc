# The contract of work.req.toml as two conditional breakpoints.
set breakpoint always-inserted on
set $bad_pre = 0
set $bad_post = 0
starti
find /b /1 (char *) fill, +64, 0xc3
break *$_ if tank->level != $expected && $bad_post++ < 0
break *fill if ($expected = tank->level + litres, litres <= 0 && $bad_pre++ < 0)
continue
printf "PRE=%d POST=%d\n", $bad_pre, $bad_post
