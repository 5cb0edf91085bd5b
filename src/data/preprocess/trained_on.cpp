#include "data/preprocess/trained_on.h"

#include "core/json.h"

namespace shardseg::data {

Json TrainedOn::to_json() const {
  Json json{{"channels", Json::array()}, {"finest", finest}, {"coarsest", coarsest}};
  for (const Channel& channel : channels) {
    json["channels"].push_back({{"lowest", channel.lowest},
                                {"highest", channel.highest},
                                {"least_spread", channel.least_spread},
                                {"least_contrast", channel.least_contrast}});
  }
  if (!image_key.empty()) json["image_key"] = image_key;
  return json;
}

TrainedOn TrainedOn::from_json(const Json& json) {
  TrainedOn read{
      {}, json.value("finest", Double3{}), json.value("coarsest", Double3{}), json.value("image_key", "")};
  for (const Json& item : json.value("channels", Json::array())) {
    read.channels.push_back(
        {item.at("lowest"), item.at("highest"), item.at("least_spread"), item.at("least_contrast")});
  }
  return read;
}

}  // namespace shardseg::data
