_Thread_local int turns = 5;

void turn(void) { turns++; }

__attribute__((constructor)) static void begin(void) { turn(); }
