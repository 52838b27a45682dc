volatile unsigned ticks;

void tick_handler(void) { ticks += 0x12345; }
int discarded(int n) { return n * ticks + 3; }
void _start(void) { for (;;) tick_handler(); }
