#include "ledger.h"

long ledger_sum(const ledger_page *page, ledger_amount start)
{
    return (long)(start + page->line.amounts[2]) + page->line.last;
}
