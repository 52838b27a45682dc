/* A library whose variable the program that uses it holds a copy of. */
int counter = 1;

void count(void) { counter++; }
