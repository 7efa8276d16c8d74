#include "toy.h"

toyStatus toyFill(toyMixed *mixed, int func)
{
    *mixed = (toyMixed){.type = 't', .small = 5, .negative = mixed->negative - 1, .weight.total = 0.5};
    mixed->high = 7;
    return (toyStatus)func;
}

toyWeight toySwap(toyWeight weight)
{
    return (toyWeight){.weights = {weight.weights[1], weight.weights[0]}};
}

toyThing toyNext(toyThing thing)
{
    return (toyThing)((uintptr_t)thing + 1);
}

toyStatus toyVisit(toyVisitor visitor, void *data, double *result)
{
    *result = visitor((toyWeight){.total = 0.5}, data, (const int[]){3, 4});
    return TOY_OK;
}
