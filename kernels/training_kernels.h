#pragma once

#include "kernels/ops/fill.h"
#include "kernels/ops/loss_finish.h"
#include "kernels/ops/loss_gradient.h"
#include "kernels/ops/loss_sums.h"
#include "kernels/ops/non_finite.h"
#include "kernels/ops/norm_backward.h"
#include "kernels/ops/norm_forward.h"
#include "kernels/ops/pool.h"
#include "kernels/ops/skeleton.h"
#include "kernels/ops/skeleton_gradient.h"
#include "kernels/ops/skeleton_loss.h"
#include "kernels/ops/transfer.h"
#include "kernels/ops/underflow.h"
#include "kernels/ops/unfold.h"
#include "kernels/ops/update.h"
#include "kernels/ops/verdict.h"

namespace shardseg::kernels {

using TrainingOps =
    OpList<Fill, Transfer, Unfold, Pool, PoolGradient, ShiftedSums, LocalMoments, MergeMoments, FixedAffine,
           NormGradientSums, AffineGradient, NormCorrection, NormGradient, LogSumExp, LossSums, LossFinish,
           LossGradient, SkeletonInput, Erode, Ridge, SkeletonSums, SkeletonFinish, RidgeGradient,
           DilateGradient, ErodeGradient, CountZeros, TallyZeros, GradientSquares, Verdict, SgdUpdate,
           AdamUpdate, Commit, FindNonFinite>;

}  // namespace shardseg::kernels
