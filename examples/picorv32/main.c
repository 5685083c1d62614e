// Trains the core on the three iris species from zero weights, and prints the results.

#include "iris.h"  // the driver, which `export --bus` writes
#include "rows.h"  // ROWS, EPOCHS, and each row's input codes and species

#define CHIP 0x10000000u
#define CONSOLE (*(volatile uint32_t *)0x20000000u)

static void print(const char *text) {
    while (*text) CONSOLE = (uint32_t)*text++;
}

static void print_number(int32_t number) {
    if (number < 0) print("-"), number = -number;
    if (number > 9) print_number(number / 10);
    CONSOLE = (uint32_t)('0' + number % 10);
}

static void print_count(const char *label, uint32_t count) {
    print(label), print_number((int32_t)count), print("\n");
}

int main(void) {
    if (!iris_probe(CHIP)) return print("this driver is for another chip\n"), 1;
    iris_reset(CHIP);

    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        print("learning: ");
        for (int row = 0; row < ROWS - 1; row++)
            print_number(iris_learn(CHIP, codes[row], species[row]));
        print_number(iris_learn_last(CHIP, codes[ROWS - 1], species[ROWS - 1]));
        print("\n");
    }
    print_count("mistakes: ", iris_mistakes(CHIP));
    print_count("updates: ", iris_updates(CHIP));

    for (int neuron = 0; neuron < IRIS_NEURONS; neuron++) {
        print("weights:");
        for (int slot = 0; slot <= IRIS_FEATURES; slot++) {
            iris_weight weight;
            if (iris_get_weight(CHIP, neuron, slot, &weight)) return 1;
            print(" "), print_number(weight);
        }
        print("\n");
    }

    uint32_t right = 0;
    for (int row = 0; row < ROWS; row++) right += iris_classify(CHIP, codes[row]) == species[row];
    print_count("right: ", right);
    return 0;
}
