static volatile int count;

void count_elsewhere(void) { count = 7, count = 8; }
