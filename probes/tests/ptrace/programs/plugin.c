__thread long in_plugin = 7, zeroed_in_plugin;

__attribute__((constructor)) void construct(void) {}

void use_plugin(void) { in_plugin++, zeroed_in_plugin += 2; }
