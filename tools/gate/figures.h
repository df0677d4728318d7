#pragma once

// The figures of a run that a baseline keeps, and how two sets of them compare.

#include "tools/gate/result.h"
#include "tools/gate/suite.h"

namespace lockstep::gate {

/// A figure's value where nothing is wrong. Figures leave it out.
double perfect(Figure figure);
double value_of(const Figures& figures, Figure figure);

/// By kernel, with the steps that are no launch under an empty name.
std::map<std::string, Figures> figures_of(const replay::Result& result);

/// Enters each of a step's differences under the output that it lies in.
void add_step(OutputFigures& outputs, const compare::StepResult& step);
/// Adds the figures of other steps.
void add_outputs(OutputFigures& outputs, const OutputFigures& more);

/// Lists in run.worse and run.better each figure that has moved by more than the margins. `place` has the
/// kernel and the output that they belong to.
void add_changes(RunResult& run, Change place, const Figures& accepted, const Figures& now,
                 const Margins& margins);

}  // namespace lockstep::gate
