#ifdef UNCHANGED
#include "ledger.h"
#else
#include "cushim_ledger.h"
#define ledger_sum cushim_ledger_sum
#endif

int main(void)
{
    const ledger_page page = {'a', {{1, 2, 30}, 400}};
    return ledger_sum(&page, 5) != 435;
}
