#ifndef LEDGER_H
#define LEDGER_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned long ledger_amount;
typedef struct { ledger_amount amounts[3]; int last; } ledger_line;
typedef struct { char tag; ledger_line line; } ledger_page;
typedef struct { wchar_t name[5]; } ledger_title;
typedef struct { size_t count; uint64_t total; long *next; } ledger_totals;

long ledger_sum(const ledger_page *page, ledger_amount start);
int ledger_name(const ledger_title *title, ledger_totals *totals);

#endif
