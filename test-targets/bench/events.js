// The protocol and the property of events.req.toml for Frida, in C that is compiled inside the target.
// Its table has room for the files of one thread, and it keeps nothing to explain a failure with.
const monitor = new CModule(`
#include <gum/guminterceptor.h>

extern int puts(const char *);
extern struct slot { void *file; int is_open, is_owed; } slots[256];

static struct slot *slot_of(GumInvocationContext *context) {
    void *file = gum_invocation_context_get_nth_argument(context, 0);
    unsigned long index = (unsigned long)file / 8 % 256;
    while (slots[index].file && slots[index].file != file) index = (index + 1) % 256;
    slots[index].file = file;
    return &slots[index];
}

void file_open(GumInvocationContext *context) {
    struct slot *slot = slot_of(context);
    if (slot->is_open) puts("ORDER");
    slot->is_open = slot->is_owed = 1;
}

void file_write(GumInvocationContext *context) {
    if (!slot_of(context)->is_open) puts("ORDER");
}

void file_close(GumInvocationContext *context) {
    struct slot *slot = slot_of(context);
    if (!slot->is_open) puts("ORDER");
    slot->is_open = slot->is_owed = 0;
}
`, { puts: Module.getGlobalExportByName("puts"), slots: (globalThis.slots = Memory.alloc(256 * 16)) });

const symbols = Process.mainModule.enumerateSymbols();
for (const name of ["file_open", "file_write", "file_close"])
    Interceptor.attach(symbols.find((symbol) => symbol.name === name).address, { onEnter: monitor[name] });
