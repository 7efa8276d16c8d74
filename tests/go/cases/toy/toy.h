/* A library with what CUDA's headers have little of. Go must read and call it as C does. */
#include <stdint.h>

#define TOY_TEXT "a \"$\"\n"
#define TOY_NOBODY ((toyThing)1)

typedef enum { TOY_OK, TOY_BAD, TOY_MISSING = -3 } toyStatus;
typedef struct toyThing_st *toyThing;

typedef union {
    float weights[2];
    double total;
} toyWeight;

typedef struct {
    char type;
    unsigned small : 3;
    int negative : 11;
    union {
        int32_t id;
        struct {
            uint16_t low, high;
        };
    };
    toyWeight weight;
} toyMixed;

typedef double (*toyVisitor)(toyWeight weight, void *data, const int range[2]);

toyStatus toyFill(toyMixed *mixed, int func);
toyWeight toySwap(toyWeight weight);
toyThing toyNext(toyThing thing);
toyStatus toyVisit(toyVisitor visitor, void *data, double *result);
