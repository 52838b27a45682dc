// The contract of work.req.toml for Frida, in C that is compiled inside the target.
const contract = new CModule(`
#include <gum/guminterceptor.h>

extern int puts(const char *);
struct tank { long serial; int level, leak; };
struct call { struct tank *tank; int expected, judged; };

void onEnter(GumInvocationContext *context) {
    struct call *call = GUM_IC_GET_INVOCATION_DATA(context, struct call);
    int litres = (int)(long)gum_invocation_context_get_nth_argument(context, 1);
    call->tank = gum_invocation_context_get_nth_argument(context, 0);
    call->expected = call->tank->level + litres;
    call->judged = litres > 0;
    if (!call->judged) puts("PRE");
}

void onLeave(GumInvocationContext *context) {
    struct call *call = GUM_IC_GET_INVOCATION_DATA(context, struct call);
    if (call->judged && call->tank->level != call->expected) puts("POST");
}
`, { puts: Module.getGlobalExportByName("puts") });

const symbols = Process.mainModule.enumerateSymbols();
Interceptor.attach(symbols.find((symbol) => symbol.name === FUNCTION).address, contract);
