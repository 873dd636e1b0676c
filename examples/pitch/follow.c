/* Plays a noisy tune to the compiled model, two milliseconds at a time, and prints the pitch that it hears. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

enum { RATE = 8000, FRAME = 16, FRAMES_PER_NOTE = 50 };

static unsigned char workspace[MODEL_WORKSPACE_BYTES];
static model_state state;

int main(void) {
  const float tune[] = {440, 660, 880, 1320, 550};
  float samples[FRAME], phase = 0;
  model_context context = {.workspace = workspace, .workspace_bytes = sizeof workspace};
  const model_inputs inputs = {.samples = {samples, {1, 1, FRAME}}};
  model_outputs outputs;

  model_reset(&state);
  for (size_t note = 0; note < sizeof tune / sizeof *tune; note++) {
    for (int frame = 0; frame < FRAMES_PER_NOTE; frame++) {
      for (int i = 0; i < FRAME; i++) {
        phase = fmodf(phase + tune[note] / RATE, 1);
        samples[i] = 0.7f * sinf(6.2831853f * phase) + 0.002f * (rand() % 201 - 100);
      }
      if (model_step(&context, &state, &inputs, &outputs) != MODEL_OK) {
        fprintf(stderr, "%s\n", context.error);
        return 1;
      }
    }
    printf("played %4.0f Hz, heard %4.0f Hz\n", tune[note], 1000 * outputs.khz.data[0]);
  }
  return 0;
}
